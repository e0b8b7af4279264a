"""The course's figures. Open one with `figure`, and draw on its axes with the rest."""

from course_lib.plots.charts import bars, curves, heatmap, pictures, scatter
from course_lib.plots.forecasts import forecast
from course_lib.plots.style import figure, use_style

__all__ = ["bars", "curves", "figure", "forecast", "heatmap", "pictures", "scatter", "use_style"]
