"""SQL cells and pictures in marimo: `marimo edit examples/planes_marimo.py`."""

import marimo

app = marimo.App()


@app.cell
def _():
    import marimo as mo
    import nycflights

    import oddduck

    con = oddduck.connect()
    nycflights.load(con, "planes")
    return con, mo, oddduck


@app.cell
def _(con, mo):
    judged = mo.sql("FROM outliers('planes') ORDER BY outlier_rank", engine=con)
    return (judged,)


@app.cell
def _(judged, oddduck):
    oddduck.plot_row(judged)


if __name__ == "__main__":
    app.run()
