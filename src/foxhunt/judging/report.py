"""One self-contained HTML page. Every value is escaped; only the charts go in as markup."""

from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup

from foxhunt.judging import table


def render_report(result: Mapping[str, Any], settings: Mapping[str, Any], charts: Mapping[str, str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("foxhunt.judging", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    drawn = {name: Markup(svg) for name, svg in charts.items()}
    return environment.get_template("report.html").render(result=result, settings=settings, charts=drawn, table=table)
