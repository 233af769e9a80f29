import polars as pl

import trialwise as tw


def judged(columns, requirement, **options):
    analysis = tw.analyze(pl.DataFrame(columns), require=requirement, **options)
    return analysis.requirements.row(0, named=True)
