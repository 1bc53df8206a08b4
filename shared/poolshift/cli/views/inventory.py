"""This view draws `fleet report`: each cluster's control plane with its pools under it, wave by wave."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from poolshift.cli.views.layout import BLANK, View, columns, indent, section, text
from poolshift.model.azure.offer import COMMUNITY, LONG_TERM
from poolshift.planning.findings.wording import a_few, counted
from poolshift.reports.inventory import PoolRow

_HEADINGS = ("CLUSTER AND POOLS", "VERSION", "SUPPORT", "BEHIND", "IMAGE AGE")
_PLANS = {COMMUNITY: "community", LONG_TERM: "long-term"}
_UNKNOWN = "?"


def inventory_view(clusters: Sequence[Sequence[PoolRow]]) -> View:
    names = _names([rows[0] for rows in clusters])
    has_waves = any(rows[0].wave for rows in clusters)
    table: list[Sequence[Text]] = []
    for wave, members in groupby(zip(names, clusters, strict=True), key=lambda each: each[1][0].wave):
        if has_waves:
            table += [[BLANK]] if table else []
            table.append([text(f"Wave {wave}" if wave else "In no wave", "bold underline")])
        table += [line for name, rows in members for line in _lines(name, rows)]
    problems = defaultdict(list)
    for name, rows in zip(names, clusters, strict=True):
        if rows[0].problem:
            problems[rows[0].problem].append(name)
    told = [part for problem, of in problems.items() for part in (indent(text(a_few(of))), indent(text(problem), 4))]
    return [columns(table, _HEADINGS), *(section("Could not be read", *told) if told else []), BLANK, _sum(clusters)]


def _names(firsts: Sequence[PoolRow]) -> list[str]:
    """Returns each cluster's name, with its group and then its subscription where namesakes need them."""
    paths = [(row.subscription_id, row.resource_group, row.cluster) for row in firsts]
    forms = [["/".join(path[start:]) for start in (2, 1, 0)] for path in paths]
    uses = Counter(form.lower() for each in forms for form in each)
    return [next(form for form in each if uses[form.lower()] == 1) for each in forms]


def _lines(name: str, rows: Sequence[PoolRow]) -> Iterator[list[Text]]:
    first = rows[0]
    if first.support_plan is None:
        yield [text(name, "bold"), text(_UNKNOWN), text("not read", "yellow")]
        return
    plan = _PLANS.get(first.support_plan, first.support_plan)
    support = {True: text(plan), False: text(f"{plan}: out", "red"), None: text(f"{plan}: {_UNKNOWN}", "yellow")}
    yield [
        _named(name, first.control_plane_state, "bold"),
        text(first.control_plane or _UNKNOWN),
        support[first.in_support],
        _behind(first.control_plane_minors_behind, first.control_plane_patches_behind),
    ]
    for row in rows:
        if row.pool:
            yield [
                _named(f"  {row.pool}", row.state, ""),
                text(row.version or _UNKNOWN),
                text("out", "red") if row.pool_in_support is False else BLANK,
                _behind(row.minors_behind, row.patches_behind),
                text(_UNKNOWN if row.image_age_days is None else counted(row.image_age_days, "day")),
            ]


def _named(name: str, state: str | None, style: str) -> Text:
    return (
        text(name, style) if state == "Succeeded" else Text.assemble(text(name, style), text(f" ({state})", "yellow"))
    )


def _behind(minors: int | None, patches: int | None) -> Text:
    if minors is None:
        return text(_UNKNOWN)
    parts = [minors and counted(minors, "minor"), patches and counted(patches, "patch")]
    return text(", ".join(part for part in parts if part) or ("newest" if patches == 0 else _UNKNOWN))


def _sum(clusters: Sequence[Sequence[PoolRow]]) -> Text:
    pools = sum(row.pool is not None for rows in clusters for row in rows)
    out = sum(any(False in (row.in_support, row.pool_in_support) for row in rows) for rows in clusters)
    unknown = sum(rows[0].in_support is None for rows in clusters)
    words = f"{counted(len(clusters), 'cluster')}, {counted(pools, 'pool')}. Clusters out of support: {out:,}"
    return text(words + (f"; unknown: {unknown:,}." if unknown else "."))
