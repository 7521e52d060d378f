"""One line of the results, as Markdown."""


def row(measure, ours, at_most, theirs, beside="limit", *, unit="ms"):
    ratio = ours / theirs
    cells = [measure, _figure(ours, unit), f"{beside}: {_figure(theirs, unit)}", f"{ratio:.2f}"]
    print(
        "|",
        " | ".join([*cells, f"{at_most:g}", "met" if ratio <= at_most else "**missed**"]),
        "|",
        flush=True,
    )


def _figure(value, unit):
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"
