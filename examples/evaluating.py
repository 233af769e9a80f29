import marimo

app = marimo.App(width="medium", app_title="Evaluating a system")

with app.setup:
    import tempfile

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
    scratch = tempfile.TemporaryDirectory()
    flights = collision_avoidance.run_study(scratch.name, encounters.value)
    return (flights,)


@app.cell
def _(flights, limit):
    study = tw.analyze(flights, require=f"alert < {limit.value:g}")
    tw.plot(study, kind="frontier")
    return (study,)


@app.cell
def _(study):
    choice = study.selection.row(0, named=True)
    mo.md(
        f"No threshold surely meets the limit. The closest is **{choice['closest']}**."
        if choice["pick"] is None
        else f"The pick is **{choice['pick']}**: of those that surely meet the limit, it has the"
        f" fewest collisions, {choice['apparent'] * 1e6:,.0f} in a million encounters."
    )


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
