"""How results show themselves in a terminal and in a notebook."""

import html

import trialwise  # Reports lie above every result's layer, so they are reached by the public name.


class Reported:
    """A result that shows itself as its report: the summary as text, the page in a notebook."""

    def __repr__(self) -> str:
        return str(trialwise.report(self))

    def _repr_html_(self) -> str:
        return trialwise.report(self)._repr_html_()


class Printed:
    """A result that a notebook shows as the text that it prints."""

    def _repr_html_(self) -> str:
        return f'<pre style="white-space:pre-wrap">{html.escape(str(self))}</pre>'
