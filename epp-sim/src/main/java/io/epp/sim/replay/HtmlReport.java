package io.epp.sim.replay;

import static com.google.common.html.HtmlEscapers.htmlEscaper;
import static io.epp.sim.replay.Tables.format;

import java.util.List;
import java.util.function.ToDoubleFunction;

/** Comparisons as one HTML page with inline SVG: no script, and nothing loaded from elsewhere. */
public final class HtmlReport {
    private static final String HEAD = """
            <!DOCTYPE html>
            <html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
            <title>epp replay (simulated)</title><style>
            body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; max-width: 84em; margin: 2em auto; padding: 0 1em }
            h2 { margin-top: 2em } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
            th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #d8dee4 }
            th:first-child, td:first-child { text-align: left }
            svg { width: 27.5rem; max-width: 100%; font-size: 12px } .key svg { width: 2.4em; height: .7em }
            .key span { margin-right: 1.2em; white-space: nowrap }
            </style></head><body><h1>Routing policies compared</h1>
            """;

    /** Okabe and Ito's palette, which stays distinct to colour-blind readers, with grey for its faint yellow. */
    private static final List<String> COLOURS =
            List.of("#000000", "#e69f00", "#56b4e9", "#d55e00", "#009e73", "#cc79a7", "#0072b2", "#888888");

    private static final List<String> DASHES = List.of("none", "6 3", "2 2");
    private static final int LEFT = 52;
    private static final int TOP = 28;
    private static final int WIDTH = 330;
    private static final int HEIGHT = 210;
    private static final int TICKS = 4;

    private final StringBuilder page = new StringBuilder(HEAD);

    private HtmlReport() {}

    public static String of(List<Comparison> comparisons) {
        var report = new HtmlReport();
        report.element("p", Tables.LEGEND);
        if (comparisons.size() > 1) {
            report.element("h2", Tables.SUMMARY_TITLE);
            report.table(Tables.summary(comparisons));
        }
        comparisons.forEach(report::section);
        return report.page + "</body></html>\n";
    }

    private void section(Comparison comparison) {
        element("h2", Tables.title(comparison));
        element("p", Tables.conditions(comparison));
        table(Tables.cells(comparison));
        page.append("<p class=\"key\">");
        for (int i = 0; i < comparison.rows().size(); i++) {
            page.append(format(
                    "<span><svg viewBox=\"0 0 36 10\" aria-hidden=\"true\"><path d=\"M0 5H36\" %s/></svg> %s</span> ",
                    stroke(i), htmlEscaper().escape(comparison.rows().get(i).policy())));
        }
        page.append("</p>\n");
        double ttftLimit = (double) comparison.slo().ttftMillis();
        double tpotLimit = (double) comparison.slo().tpotMillis();
        chart(comparison, "TTFT p90, ms", Measures::ttftP90, 2 * ttftLimit, ttftLimit);
        chart(comparison, "Mean TPOT, ms", Measures::tpot, 2 * tpotLimit, tpotLimit);
        chart(
                comparison,
                "Requests within the SLO, %",
                point -> 100 * point.withinSlo(),
                100,
                100 * Scenario.Slo.TARGET);
    }

    private void chart(
            Comparison comparison, String title, ToDoubleFunction<Measures> value, double maxY, double limit) {
        double maxX = comparison.rows().stream()
                .flatMap(row -> row.curve().stream())
                .mapToDouble(Measures::rate)
                .max()
                .orElse(1);
        page.append(format("<svg viewBox=\"0 0 400 284\" role=\"img\" aria-label=\"%s against load\">", title));
        label(LEFT, TOP - 12, "start", title);
        label(LEFT + WIDTH / 2.0, TOP + HEIGHT + 36, "middle", "requests/s for each engine");
        for (int tick = 0; tick <= TICKS; tick++) {
            double share = (double) tick / TICKS;
            rule(HEIGHT * (1 - share), "stroke=\"#d8dee4\"");
            label(LEFT - 6, TOP + HEIGHT * (1 - share) + 4, "end", format("%,.0f", maxY * share));
            label(LEFT + WIDTH * share, TOP + HEIGHT + 17, "middle", format("%.2f", maxX * share));
        }
        rule(HEIGHT * (1 - limit / maxY), "stroke=\"#b42318\" stroke-dasharray=\"3 3\"");
        label(LEFT + 4, TOP + HEIGHT * (1 - limit / maxY) + 13, "start", "SLO");
        // The inner svg clips a curve that leaves the chart.
        page.append(format("<svg x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\">", LEFT, TOP - 2, WIDTH, HEIGHT + 4));
        for (int i = comparison.rows().size() - 1; i >= 0; i--) {
            Comparison.Row row = comparison.rows().get(i);
            page.append("<polyline points=\"");
            for (Measures point : row.curve()) {
                page.append(format(
                        "%.1f,%.1f ",
                        WIDTH * point.rate() / maxX, 2 + HEIGHT * (1 - value.applyAsDouble(point) / maxY)));
            }
            page.append("\" ").append(stroke(i)).append('>');
            element("title", row.policy());
            page.append("</polyline>");
        }
        page.append("</svg></svg>\n");
    }

    private static String stroke(int policy) {
        return format(
                "fill=\"none\" stroke=\"%s\" stroke-width=\"%s\" stroke-dasharray=\"%s\"",
                COLOURS.get(policy % COLOURS.size()), policy == 0 ? "2.6" : "1.6", DASHES.get(policy % DASHES.size()));
    }

    private void rule(double y, String style) {
        page.append(format("<path d=\"M%d %.1fh%d\" %s/>", LEFT, TOP + y, WIDTH, style));
    }

    private void label(double x, double y, String anchor, String text) {
        page.append(format("<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>", x, y, anchor, text));
    }

    private void table(List<List<String>> rows) {
        page.append("<table>");
        for (int i = 0; i < rows.size(); i++) {
            page.append("<tr>");
            for (String cell : rows.get(i)) {
                element(i == 0 ? "th" : "td", cell);
            }
            page.append("</tr>\n");
        }
        page.append("</table>\n");
    }

    private void element(String tag, String text) {
        page.append(format("<%s>%s</%1$s>", tag, htmlEscaper().escape(text)));
    }
}
