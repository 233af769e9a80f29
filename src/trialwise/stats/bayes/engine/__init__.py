"""The numerical integral of prior times likelihood. `pipeline.solve` takes four steps.

1. Transform   `transform` gives the parameters coordinates without bounds (`axes`, `standardised`),
               and `target` is the log posterior density in them, `discrete` parameters summed out.
2. Find modes  `modes` runs `newton` from many starts. Where `roughness` finds that the likelihood
               oscillates along an axis, `scan` covers that axis with a grid.
3. Integrate   `quadrature` (on `panels`) for one or two coordinates, and otherwise `importance`
               sampling from `mixtures`, which follow `ridges`, with a `bridge` to Markov chains.
4. Check       `checks` searches again, and refuses what cannot be vouched for.

`meter` counts the evaluations of the likelihood, against a budget and for the progress bar.
"""
