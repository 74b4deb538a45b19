package io.epp.server.decisions;

import io.epp.scheduling.api.RequestSummary;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.propagation.TextMapGetter;
import io.opentelemetry.sdk.OpenTelemetrySdk;
import io.opentelemetry.sdk.autoconfigure.AutoConfiguredOpenTelemetrySdk;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One OpenTelemetry span for each request, sent over OTLP. */
public final class Tracing implements AutoCloseable {
    private static final TextMapGetter<Map<String, String>> HEADERS = new TextMapGetter<>() {
        @Override
        @SuppressWarnings("deprecation") // The interface still demands it.
        public Iterable<String> keys(Map<String, String> headers) {
            return headers.keySet();
        }

        @Override
        public @Nullable String get(@Nullable Map<String, String> headers, String name) {
            return headers == null ? null : headers.get(name);
        }
    };

    private final OpenTelemetrySdk sdk;
    private final Tracer tracer;

    /** Throws {@link IllegalArgumentException} if the standard variables do not make sense. */
    public Tracing(Map<String, String> environment) {
        Map<String, String> properties = new HashMap<>(Map.of("otel.service.name", "epp"));
        environment.forEach((name, value) -> {
            if (name.startsWith("OTEL_")) {
                properties.put(name.toLowerCase(Locale.ROOT).replace('_', '.'), value);
            }
        });
        try {
            sdk = AutoConfiguredOpenTelemetrySdk.builder()
                    .addPropertiesSupplier(() -> properties)
                    .addPropertiesCustomizer(
                            all -> Map.of("otel.metrics.exporter", "none", "otel.logs.exporter", "none"))
                    .disableShutdownHook()
                    .build()
                    .getOpenTelemetrySdk();
        } catch (RuntimeException e) {
            throw new IllegalArgumentException(String.valueOf(e.getMessage()), e);
        }
        tracer = sdk.getTracer("epp");
    }

    Span start(Map<String, String> headers) {
        return tracer.spanBuilder("gateway.request")
                .setSpanKind(SpanKind.SERVER)
                .setParent(W3CTraceContextPropagator.getInstance().extract(Context.root(), headers, HEADERS))
                .startSpan();
    }

    static Map<String, String> headersOf(Span span) {
        Map<String, String> headers = new HashMap<>();
        W3CTraceContextPropagator.getInstance()
                .inject(Context.root().with(span), headers, (unused, name, value) -> headers.put(name, value));
        return headers;
    }

    static void end(Span span, @Nullable Decision decision, RequestSummary summary) {
        if (decision != null && span.isRecording()) {
            span.setAttribute("epp.request_id", decision.requestId())
                    .setAttribute("gen_ai.request.model", decision.model())
                    .setAttribute("epp.priority", decision.priority())
                    .setAttribute("epp.predicted_cached_tokens", decision.predictedTokens())
                    .setAttribute("http.response.status_code", summary.status());
            if (decision.endpoint() != null) {
                span.setAttribute("epp.endpoint", decision.endpoint().id());
            }
            if (decision.prefill() != null) {
                span.setAttribute("epp.prefill_endpoint", decision.prefill().id());
            }
            if (summary.usage() != null) {
                setIfKnown(span, "gen_ai.usage.input_tokens", summary.usage().promptTokens());
                setIfKnown(span, "gen_ai.usage.output_tokens", summary.usage().completionTokens());
                setIfKnown(span, "epp.cached_tokens", summary.usage().cachedTokens());
            }
            if (summary.status() >= 500) {
                span.setStatus(StatusCode.ERROR, Objects.requireNonNullElse(summary.error(), ""));
            }
        }
        span.end();
    }

    private static void setIfKnown(Span span, String name, long count) {
        if (count >= 0) {
            span.setAttribute(name, count);
        }
    }

    @Override
    public void close() {
        sdk.close();
    }
}
