package io.epp.server.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import com.google.common.io.Resources;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Base64;
import java.util.List;
import java.util.stream.Collectors;

/** Joins the status page's files into one document, so that a browser without a token still gets the form that asks for it. */
final class StatusPage {
    /** They become one script, in this order. */
    private static final List<String> SCRIPTS = List.of(
            "format.js",
            "dom.js",
            "checks.js",
            "pools.js",
            "latency.js",
            "endpoints.js",
            "explanation.js",
            "decisions.js",
            "main.js");

    private StatusPage() {}

    static MetricsServer.Page assemble() {
        String style = resource("style.css");
        String script =
                SCRIPTS.stream().map(StatusPage::resource).collect(Collectors.joining("\n", "'use strict';\n", ""));
        return new MetricsServer.Page(
                "text/html; charset=utf-8",
                resource("index.html")
                        .replace("<style></style>", "<style>" + style + "</style>")
                        .replace("<script></script>", "<script>" + script + "</script>"),
                "default-src 'none'; connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'; style-src "
                        + digestOf(style) + "; script-src " + digestOf(script));
    }

    private static String resource(String name) {
        try {
            // A browser hashes the text with its line ends normalised.
            return Resources.toString(Resources.getResource(StatusPage.class, "page/" + name), UTF_8)
                    .replace("\r\n", "\n");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String digestOf(String text) {
        return "'sha256-"
                + Base64.getEncoder()
                        .encodeToString(Hashing.sha256().hashString(text, UTF_8).asBytes()) + "'";
    }
}
