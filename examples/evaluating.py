import marimo

app = marimo.App(width="medium", app_title="Evaluating a system")

with app.setup:
    import tempfile

    import altair as alt
    import marimo as mo
    import numpy as np
    import polars as pl

    import trialwise as tw
    from trialwise.examples import collision_avoidance, mountain_car


@app.cell
def _():
    mo.md("""
    # Evaluating a system

    ## Collisions against alerts

    A simulated collision-avoidance system alerts a set number of seconds before two aircraft
    pass. Earlier alerts prevent more collisions and interrupt more safe flights, so no threshold
    is best at both. Those that nothing beats on both form the **Pareto frontier**. To choose one,
    set a limit on alerts. With few encounters, see how little the trials can tell you.
    """)


@app.cell
def _():
    encounters = mo.ui.slider(
        steps=[500, 2000, 5000, 20_000], value=20_000, label="Encounters", show_value=True
    )
    limit = mo.ui.slider(0.15, 0.6, 0.01, value=0.3, label="Limit on alerts", show_value=True)
    mo.hstack([encounters, limit], justify="start", gap=2, wrap=True)
    return encounters, limit


@app.cell
def _(encounters):
    with tempfile.TemporaryDirectory() as _folder:
        _run = collision_avoidance.run_study(_folder, encounters.value)
        _flights = pl.read_parquet(_run / "*.parquet")
    # The limit is no part of the analysis, which therefore stands when the limit moves.
    study = tw.analyze(
        _flights,
        candidate="candidate",
        scenario="scenario",
        weight="weight",
        minimize=["collision", "alert"],
    )
    frontier = tw.plot(study, kind="frontier")
    return frontier, study


@app.cell
def _(frontier, limit):
    _line = alt.Chart().mark_rule(color="firebrick", strokeDash=[5, 4])
    frontier + _line.encode(x=alt.datum(limit.value))


@app.cell
def _(limit, study):
    _within = study.estimates.filter(pl.col("high") < limit.value, metric="alert")["candidate"]
    allowed = study.estimates.filter(pl.col("candidate").is_in(list(_within)), metric="collision")
    choice = next(allowed.sort("estimate", "high").iter_rows(named=True), None)
    advice = "No threshold is surely within that limit."
    if choice:
        _rivals = allowed.filter(pl.col("low") <= choice["high"]).height - 1
        advice = (
            f"Of the thresholds that are surely within the limit, **{choice['candidate']}** had the"
            f" fewest collisions. Its true risk is between {choice['low'] * 1e6:,.0f} and"
            f" {choice['high'] * 1e6:,.0f} per million encounters."
        ) + f" The intervals of {_rivals} more overlap that." * (_rivals > 0)
    mo.md(advice)
    return advice, choice


@app.cell
def _():
    mo.md("""
    ## Hunting the collisions

    Those encounters were drawn by someone who knew where collisions lie. A hunt finds that out for
    itself, from the airspace's distributions and the margin by which each encounter misses. It
    also says how the collisions happen.
    """)


@app.cell
def _():
    with tempfile.TemporaryDirectory() as _folder:
        hunted = tw.analyze(collision_avoidance.run_hunt(_folder))
    _findings = (finding.text for finding in tw.report(hunted).document.verdict)
    mo.vstack([mo.md(" ".join(_findings)), tw.plot(hunted)])
    return (hunted,)


@app.cell
def _():
    mo.md("""
    ## Tuning by cross-validation

    Try enough settings and one will look good by luck. Here every setting succeeds exactly 70% of
    the time, yet the winner tends to score more. Cross-validation picks on some trials and scores
    the pick on the others, which takes the luck out: its error goes either way.
    """)


@app.cell
def _():
    settings = mo.ui.slider(2, 30, value=15, label="Settings tried", show_value=True)
    trials = mo.ui.slider(20, 400, 10, value=50, label="Trials of each", show_value=True)
    seed = mo.ui.slider(0, 20, label="Seed", show_value=True)
    mo.hstack([settings, trials, seed], justify="start", gap=2, wrap=True)
    return seed, settings, trials


@app.cell
def _(seed, settings, trials):
    _shape = settings.value, trials.value
    _successes = np.random.default_rng(seed.value).random(_shape) < 0.7
    _table = pl.DataFrame({"setting": np.indices(_shape)[0].ravel(), "success": _successes.ravel()})
    tuning = tw.analyze(_table, candidate="setting", maximize="success")
    _score = tuning.selection.row(0, named=True)
    mo.vstack(
        [
            mo.md(
                f"The winner scored **{_score['apparent']:.0%}** on the trials that chose it, and"
                f" picking scored **{_score['held_out']:.0%}** on held-out ones. The truth is 70%."
            ),
            tw.plot(tuning, kind="intervals"),
        ]
    )


@app.cell
def _():
    mo.md("""
    ## Reward against intent

    We want a car to reach a flag on a hill, so we pay it for height. But the flag ends the episode
    and the pay. `drive` goes to the flag; `rock` swings on the opposite slope and never arrives.
    Measure what you want beside what you pay for. How large a bonus at the flag makes them agree?
    """)


@app.cell
def _():
    bonus = mo.ui.slider(0, 50, 2, label="Bonus at the flag", show_value=True)
    bonus
    return (bonus,)


@app.cell
def _(bonus):
    with tempfile.TemporaryDirectory() as _folder:
        cars = tw.analyze(mountain_car.run_study(_folder, 30, bonus.value))
    richest = cars.estimates.filter(metric="return").sort("estimate")["candidate"][-1]
    mo.vstack(
        [
            mo.md(f"The reward favours **{richest}**."),
            tw.plot(cars, kind="intervals", metric="return"),
            tw.plot(cars, kind="intervals", metric="is_success"),
        ]
    )


if __name__ == "__main__":
    app.run()
