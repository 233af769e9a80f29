"""An analysis arranged for reading, which both the wording and the charts work from."""
