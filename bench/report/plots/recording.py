"""One traversal of a figure's artists, replayed for each output format.

`savefig` recomputes every tick, label and legend, which takes longer than writing the file.
"""

from collections.abc import Callable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

POINTS_PER_INCH = 72


def record_figure(figure: Figure) -> Figure:
    """Return a figure that is only for saving, with the drawing commands of `figure`."""
    figure.set_dpi(POINTS_PER_INCH)
    recorder = _Recorder()
    figure.draw(recorder)
    recording = Figure((figure.get_figwidth(), figure.get_figheight()), frameon=False)
    recording.set_layout_engine("none")
    recording.add_artist(_Playback(recorder.commands))
    return recording


Command = tuple[GraphicsContextBase, Callable[[Any, GraphicsContextBase, Affine2D], None]]
"""A graphics context, and a function of a renderer, its context and its scale from points."""


class _Recorder(RendererBase):
    """A renderer that stores its calls. The base class reduces collections to `draw_path`."""

    def __init__(self) -> None:
        super().__init__()
        self.commands: list[Command] = []

    def _add_command(self, gc: GraphicsContextBase, command: Callable[..., None]) -> None:
        context = self.new_gc()  # A collection reuses `gc` for its next path.
        context.copy_properties(gc)
        self.commands.append((context, command))

    def flipy(self) -> bool:
        return False

    def draw_path(self, gc: Any, path: Any, transform: Any, fill: Any = None) -> None:
        to_points = transform.frozen()
        self._add_command(
            gc, lambda target, gc, scale: target.draw_path(gc, path, to_points + scale, fill)
        )

    def draw_markers(
        self, gc: Any, marker: Any, marker_scale: Any, path: Any, transform: Any, fill: Any = None
    ) -> None:
        self._add_command(
            gc,
            lambda target, gc, scale: target.draw_markers(
                gc, marker, marker_scale + scale, path, transform + scale, fill
            ),
        )

    def draw_text(self, gc: Any, x: float, y: float, *arguments: Any, **options: Any) -> None:
        def replay_text(target: Any, gc: GraphicsContextBase, scale: Affine2D) -> None:
            left, baseline = scale.transform((x, y))
            if target.flipy():
                baseline = target.get_canvas_width_height()[1] - baseline
            target.draw_text(gc, left, baseline, *arguments, **options)

        self._add_command(gc, replay_text)


class _Playback(Artist):
    """An artist that repeats recorded commands at the renderer's resolution."""

    def __init__(self, commands: list[Command]) -> None:
        super().__init__()
        self._commands = commands

    def draw(self, renderer: RendererBase) -> None:
        scale = Affine2D().scale(float(renderer.points_to_pixels(1)))  # type: ignore[arg-type]
        for recorded_context, command in self._commands:
            context = renderer.new_gc()
            context.copy_properties(recorded_context)
            if (clip_box := recorded_context.get_clip_rectangle()) is not None:
                context.set_clip_rectangle(clip_box.transformed(scale))
            command(renderer, context, scale)
