// Draws the history chart, and redraws it when the data, the theme or the width changes.
(() => {
  const HEIGHT = 240;
  const LINES = [
    { label: "Desired", light: "#586173", dark: "#9ba4b5", width: 1.25, dash: [5, 4] },
    { label: "Updated", light: "#3585e4", dark: "#6aa9f5", width: 1.75 },
    { label: "Available", light: "#1c9a6b", dark: "#3ecf9a", width: 1.75, filled: true },
  ];
  const WHOLE_NUMBERS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000];
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const day = { day: "numeric", month: "short" };
  const format = (seconds, parts) => new Date(seconds * 1000).toLocaleString("en-GB", parts);
  const isMidnight = (seconds) => format(seconds, clock) === "00:00";
  let plot, drawn;

  const hatchGaps = (gaps, colour) => (chart) => {
    const { ctx, bbox } = chart;
    for (const gap of gaps) {
      const [left, right] = gap.map((seconds) => chart.valToPos(seconds, "x", true));
      ctx.save();
      ctx.beginPath();
      ctx.rect(left, bbox.top, Math.max(right - left, 2), bbox.height);
      ctx.clip();
      ctx.beginPath();
      for (let x = left - bbox.height; x < right; x += 7 * devicePixelRatio) {
        ctx.moveTo(x, bbox.top + bbox.height);
        ctx.lineTo(x + bbox.height, bbox.top);
      }
      ctx.strokeStyle = colour;
      ctx.lineWidth = devicePixelRatio;
      ctx.stroke();
      ctx.restore();
    }
  };

  const draw = () => {
    const source = document.getElementById("chart");
    if (!source) return;
    const canvas = source.firstElementChild;
    const theme = document.documentElement.dataset.bsTheme;
    const wanted = [source.dataset.series, theme, canvas.clientWidth].join();
    if (wanted === drawn && canvas.firstChild) return;
    drawn = wanted;

    const { columns, gaps, start, end } = JSON.parse(source.dataset.series);
    const rule = theme === "dark" ? "#272d39" : "#e9ebef";
    const axis = { stroke: LINES[0][theme], font: '11px "Inter Variable"', grid: { stroke: rule, width: 1 }, ticks: { show: false } };
    const options = {
      width: canvas.clientWidth,
      height: HEIGHT,
      cursor: { y: false, drag: { x: false } },
      scales: { x: { range: [start, end] }, y: { range: (_, __, most) => [0, Math.max(most * 1.08, 1)] } },
      axes: [
        { ...axis, size: 30, space: 70, values: (_, ticks) => ticks.map((at) => format(at, isMidnight(at) ? day : clock)) },
        { ...axis, size: 46, incrs: WHOLE_NUMBERS },
      ],
      series: [
        { label: "Time", value: (_, at) => format(at ?? end, { ...day, ...clock }) },
        ...LINES.map(({ label, width, dash, filled, [theme]: stroke }) => ({
          label, width, dash, stroke,
          fill: filled ? `${stroke}1a` : undefined,
          paths: uPlot.paths.stepped({ align: 1 }),
          points: { show: false },
          value: (chart, _, line, index) => chart.data[line].at(index ?? -1)?.toLocaleString("en-GB") ?? "no data",
        })),
      ],
      hooks: { drawAxes: [hatchGaps(gaps, theme === "dark" ? "#414a5b" : "#c6ccd6")] },
    };
    plot?.destroy();
    plot = new uPlot(options, columns, canvas);
  };

  for (const name of ["htmx:afterSettle", "themechange"]) document.addEventListener(name, draw);
  addEventListener("resize", draw);
  document.fonts.ready.then(draw);
})();
