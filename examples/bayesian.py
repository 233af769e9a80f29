import marimo

app = marimo.App(width="medium", app_title="Bayesian estimation")

with app.setup:
    import altair as alt
    import marimo as mo
    import numpy as np
    import polars as pl
    from scipy.stats import beta, norm

    import trialwise as tw


@app.cell
def _():
    mo.md("""
    # Bayesian estimation

    ## Is the coin fair?

    Three people watch the same flips. One has no opinion, one expects a fair coin, and one
    suspects a coin that favours tails. After 5 flips each mostly sees their prior. After 500 they
    agree, unless a prior is as strong as the data.
    """)


@app.cell
def _():
    bias = mo.ui.slider(0, 1, 0.05, value=0.7, label="True chance of heads", show_value=True)
    strength = mo.ui.slider(6, 200, 2, value=20, label="Priors' worth in flips", show_value=True)
    mo.hstack([bias, strength], justify="start", gap=2, wrap=True)
    return bias, strength


@app.cell
def _(bias, strength):
    flips = np.random.default_rng(1).random(500) < bias.value
    priors = {
        "no opinion": beta(1, 1),
        "expects fair": beta(strength.value / 2, strength.value / 2),
        "suspects tails": beta(strength.value / 5, strength.value * 4 / 5),
    }

    def after(count):
        heads = flips[:count].sum()
        beliefs = {name: tw.proportion(heads, count, prior=prior) for name, prior in priors.items()}
        # One axis for all three, so that the narrowing shows.
        x = np.linspace(0, 1, 501)
        curves = pl.DataFrame({"chance of heads": x} | {n: b.pdf(x) for n, b in beliefs.items()})
        return (
            alt.Chart(curves, title=f"{heads} heads in {count} flips", width=560, height=120)
            .transform_fold(list(priors), ["prior", "density"])
            .mark_line()
            .encode(x="chance of heads", y="density:Q", color="prior:N")
        )

    mo.vstack([after(count) for count in (5, 50, 500)])


@app.cell
def _():
    mo.md("""
    ## A length with a bound

    Three measurements of a rod average 1 m, each with a known error. Each has a likelihood, and
    their product is narrower than any. You also know that the rod did not fit in a box of a certain
    length. The prior is zero below that bound, so the posterior is the product with one side cut
    off, and its mean moves away from the measurements.
    """)


@app.cell
def _():
    bound = mo.ui.slider(0.5, 1.3, 0.05, value=0.9, label="Longer than", show_value=True)
    error = mo.ui.slider(0.05, 0.5, 0.05, value=0.2, label="Error of each", show_value=True)
    mo.hstack([bound, error], justify="start", gap=2, wrap=True)
    return bound, error


@app.cell
def _(bound, error):
    length = tw.gaussian_mean([0.85, 1.0, 1.15], error.value, prior=tw.flat(bound.value))
    _said = f"The most probable length is {length.mode():.3f}, and the mean {length.mean():.3f}."
    mo.vstack([tw.plot(length, kind="likelihoods"), mo.md(_said), tw.plot(length)])


@app.cell
def _():
    mo.md("""
    ## Two kinds of credible region

    The **highest-density** region is the shortest that holds the probability. The **equal-tailed**
    one leaves the same amount out on each side. They agree on a symmetric posterior. Set the
    failures to 0, and the equal-tailed one leaves out the most probable value of all.
    """)


@app.cell
def _():
    failures = mo.ui.slider(0, 20, value=2, label="Failures in 40 trials", show_value=True)
    level = mo.ui.slider(0.5, 0.99, 0.01, value=0.9, label="Probability held", show_value=True)
    mo.hstack([failures, level], justify="start", gap=2, wrap=True)
    return failures, level


@app.cell
def _(failures, level):
    chance = tw.proportion(failures.value, 40)

    tw.plot(chance, level=level.value, region="both")


@app.cell
def _():
    mo.md("""
    ## Mean and spread together

    With the spread unknown too, the posterior is a surface. The values have mean 1 and standard
    deviation 2. The contours widen upwards: if sigma is large, the data say less about mu.
    """)


@app.cell
def _():
    count = mo.ui.slider(5, 100, value=10, label="Values", show_value=True)
    count
    return (count,)


@app.cell
def _(count):
    both = tw.gaussian(n=count.value, mean=1, variance=4, ddof=0)
    tw.plot(both, kind="joint")
    return (both,)


@app.cell
def _():
    mo.md("""
    A **slice** through that surface supposes that sigma is known. The **marginal** adds up all the
    slices, each as far as its sigma is probable, so its tails are heavier than those of any one.
    """)


@app.cell
def _():
    held = mo.ui.slider(1, 4, 0.25, value=2, label="Sigma of the slice", show_value=True)
    held
    return (held,)


@app.cell
def _(both, held):
    tw.plot(both, kind="conditional", parameter="mu", given={"sigma": held.value})


@app.cell
def _():
    mo.md("""
    The original prior is flat in log sigma. One that is flat in sigma itself favours wider spreads.
    The Gaussian at the mode misses the long tail under either. More values bring all three closer.
    """)


@app.cell
def _(both):
    tw.plot(both, kind="marginals", priors={"flat in sigma": {"sigma": tw.flat(0)}})


@app.cell
def _():
    mo.md("""
    ## Student's t turns Gaussian

    Averaging that surface over sigma leaves Student's t for the mean. Its tails are heavy because
    sigma may be larger than it looks. Below, the standard error is 1 throughout, so only the shape
    changes. Far out in the tails, it takes longest to become Gaussian.
    """)


@app.cell
def _():
    far = mo.ui.slider(1, 5, 0.5, value=3, label="Standard errors away", show_value=True)
    far
    return (far,)


@app.cell
def _(far):
    shapes = {f"n = {n}": tw.gaussian(n=n, mean=0, variance=n, ddof=1)["mu"] for n in (3, 10, 30)}
    shapes["Gaussian"] = norm(0, 1)
    _rows = [f"| {name} | {2 * one.cdf(-far.value):.2g} |" for name, one in shapes.items()]
    _head = f"| | Probability of being off by more than {far.value:g} |"
    mo.vstack([tw.plot(shapes), mo.md("\n".join([_head, "|:--|--:|", *_rows]))])


if __name__ == "__main__":
    app.run()
