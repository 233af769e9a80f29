import marimo

app = marimo.App(width="medium", app_title="Densities and divergences")

with app.setup:
    import marimo as mo
    from scipy.stats import norm

    import trialwise as tw


@app.cell
def _():
    mo.md("""
    # Densities and divergences

    ## How many bins?

    The values come from a mixture: an eighth each from N(0, 0.3) and N(-1, 0.3), and the rest
    from N(0, 1). Too few bins blur that shape, and too many trace the noise. The likelihood of the
    values that a histogram was fitted to cannot choose, because it rewards the noise. The
    likelihood of **held-out** values rises, peaks and falls. With more values, it peaks later.
    """)


@app.cell
def _():
    size = mo.ui.slider(
        steps=[50, 100, 300, 1000, 3000, 10_000], value=1000, label="Values", show_value=True
    )
    bins = mo.ui.slider(1, 100, value=60, label="Your bins", show_value=True)
    mo.hstack([size, bins], justify="start", gap=2, wrap=True)
    return bins, size


@app.cell
def _(size):
    truth = tw.mixture([norm(0, 0.3), norm(-1, 0.3), norm(0, 1)], [1 / 8, 1 / 8, 3 / 4])
    values = truth.rvs(size.value, random_state=1)
    best = tw.fit_histogram(values)
    return best, truth, values


@app.cell
def _(best, bins, truth, values):
    yours = tw.fit_histogram(values, bins=bins.value)
    mo.vstack(
        [
            mo.md(
                f"Held-out values choose **{best.bins} bins**, with a mean log density of"
                f" {best.scores.max():.3f}. Yours score **{yours.scores[0]:.3f}**."
            ),
            tw.plot({"the truth": truth, "your bins": yours, "chosen bins": best}),
            tw.plot(best.curve),
        ]
    )


@app.cell
def _():
    mo.md("""
    ## How far apart are two distributions?

    P is N(0, 1), and you move Q. Kullback-Leibler depends on the order: make Q narrow, and it is
    badly surprised by P, while P is hardly surprised by Q. Move Q far away, and Kullback-Leibler
    and Bhattacharyya grow without end, while the other three level off once nothing overlaps.
    """)


@app.cell
def _():
    mean = mo.ui.slider(-6, 6, 0.1, value=2, label="Mean of Q", show_value=True)
    spread = mo.ui.slider(0.2, 4, 0.1, value=1, label="Spread of Q", show_value=True)
    mo.hstack([mean, spread], justify="start", gap=2, wrap=True)
    return mean, spread


@app.cell
def _(mean, spread):
    p, q = norm(0, 1), norm(mean.value, spread.value)
    divergences = {
        "Kullback-Leibler, KL(P ‖ Q)": (tw.divergence(p, q, "kl"), "none"),
        "Kullback-Leibler, KL(Q ‖ P)": (tw.divergence(q, p, "kl"), "none"),
        "Bhattacharyya": (tw.divergence(p, q, "bhattacharyya"), "none"),
        "Jensen-Shannon": (tw.divergence(p, q, "js"), "ln 2 = 0.693"),
        "Hellinger": (tw.divergence(p, q, "hellinger"), "1"),
        "Total variation": (tw.divergence(p, q, "tv"), "1"),
    }
    _rows = [f"| {name} | {value:.3f} | {top} |" for name, (value, top) in divergences.items()]
    _table = "\n".join(["| Divergence | Value | Ceiling |", "|:--|--:|:--|", *_rows])
    mo.vstack([tw.plot({"P": p, "Q": q}), mo.md(_table)])


if __name__ == "__main__":
    app.run()
