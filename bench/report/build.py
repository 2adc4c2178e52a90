"""Report output, reusing cached files and figures where the results are unchanged."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.errors import InputError
from bench.report.caching import ReportCache, compute_cache_key, compute_report_key
from bench.report.document import FigureSpec, RenderedFigure
from bench.results.model import Results
from bench.text import format_list, sanitize_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MapFunction = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
RenderJob = tuple[str, dict[str, Any], bool]
"""A chart type, its data, and whether a PNG is required for the Word report."""


def write_report(
    results: Results,
    output_directory: Path,
    map_function: MapFunction = map,
    cache: ReportCache | None = None,
) -> None:
    """Write report.html, report.docx, summary.md, tables/ and figures/.

    Args:
        results: The results to report.
        output_directory: The directory to write to; created if missing.
        map_function: Applies the figure renderer to a list of jobs, possibly in other processes.
        cache: A cache for the complete report and for each figure, or None to render everything.
    """
    key = compute_report_key(results) if cache else ""
    if not (files := cache.find_value(key) if cache else None):
        files = _render_files(results, map_function, cache)
        if cache:
            cache.write_entry(key, files)
    for name in ("tables", "figures"):
        (output_directory / name).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (output_directory / name).write_bytes(content)


def override_detail(results: Results, detail: str) -> Results:
    """Return `results` as if the suite had set `report.detail` to `detail`."""
    suite = results.manifest.suite
    suite = suite | {"report": suite.get("report", {}) | {"detail": detail}}
    return replace(results, manifest=results.manifest.model_copy(update={"suite": suite}))


def draw_named_figure(results: Results, name: str) -> Figure:
    """Draw the figure of the full report whose stem is `name`, with or without its dataset.

    Raises:
        InputError: `name` matches no figure, or several.
    """
    from bench.report.contents import ReportContents
    from bench.report.plots.render import draw_figure

    figures = ReportContents(override_detail(results, "full")).figures
    matches = [figure for figure in figures if name in (figure.name, figure.name.split("-")[-1])]
    if len(matches) != 1:
        names = format_list((figure.name for figure in matches or figures), None)
        raise InputError(f"name {name!r} matches {len(matches)} figures. Expected one of {names}.")
    return draw_figure(matches[0].chart, matches[0].data)


def run_render_job(job: RenderJob) -> RenderedFigure:
    """Render one figure.

    matplotlib is slow to import, so only a process that renders imports it.
    """
    from bench.report.plots.render import render_figure

    return render_figure(*job)


def _render_files(
    results: Results, map_function: MapFunction, cache: ReportCache | None
) -> dict[str, bytes]:
    """Return the content of each report file, keyed by relative path.

    The imports are deferred because a cached report needs none of them.
    """
    from bench.report.contents import ReportContents
    from bench.report.manuscript import Manuscript
    from bench.report.writers import latex, markdown
    from bench.report.writers.html import render_html
    from bench.report.writers.markdown_summary import render_summary
    from bench.report.writers.word import render_docx

    contents = ReportContents(results)
    manuscript = Manuscript(contents)
    collect_figures = _start_rendering(
        contents.figures, {figure.name for figure in manuscript.figures}, map_function, cache
    )
    methods = [*manuscript.methods, *manuscript.references]
    tables = [*manuscript.supplement, *contents.tables]
    # The manuscript's tables have the same numbers in LaTeX as in Word; the others follow Table S1.
    main_names = [table.name for table in manuscript.tables]
    other_names = [table.name for table in tables if table.name not in main_names]
    page = latex.LatexPage.from_run(contents.run)
    texts = {
        "summary.md": render_summary(manuscript.summary),
        "tables/methods.txt": "\n\n".join(sanitize_line(text) for text in methods) + "\n",
        "tables/methods.tex": latex.render_paragraphs(methods),
        "tables/main.tex": latex.render_main_document(
            contents.run.title, main_names, other_names, page
        ),
        "figures/captions.txt": "\n".join(
            f"{figure.name}.pdf\n{sanitize_line(f'{figure.title}. {figure.note}')}\n"
            for figure in contents.figures
        ),
    }
    for table in tables:
        texts[f"tables/{table.name}.tex"] = latex.render_table(table, page)
        texts[f"tables/{table.name}.md"] = markdown.render_table(table)

    # The figures come last in the document, so its text is written while they are being drawn.
    word_file = render_docx(manuscript, lambda name: collect_figures()[name].png)
    figures = collect_figures()
    svg_images = {name: figure.svg for name, figure in figures.items()}
    texts["report.html"] = render_html(contents, manuscript, svg_images)
    return {
        **{name: text.encode() for name, text in texts.items()},
        **{f"figures/{name}.pdf": figure.pdf for name, figure in figures.items()},
        "report.docx": word_file,
    }


def _start_rendering(
    figures: list[FigureSpec],
    png_names: set[str],
    map_function: MapFunction,
    cache: ReportCache | None,
) -> Callable[[], dict[str, RenderedFigure]]:
    """Submit the uncached figures and return a function that waits for all figures, by name."""
    jobs = {
        figure.name: (figure.chart, figure.data, figure.name in png_names) for figure in figures
    }
    keys = {name: compute_cache_key(job) for name, job in jobs.items()} if cache else {}
    rendered_figures = {
        name: cached for name in keys if cache and (cached := cache.find_value(keys[name]))
    }
    uncached_names = [name for name in jobs if name not in rendered_figures]
    pending_results = (
        map_function(run_render_job, [jobs[name] for name in uncached_names])
        if uncached_names
        else []
    )

    @functools.cache
    def collect_figures() -> dict[str, RenderedFigure]:
        for name, rendered in zip(uncached_names, pending_results, strict=True):
            rendered_figures[name] = rendered
            if cache:
                cache.write_entry(keys[name], rendered)
        return rendered_figures

    return collect_figures
