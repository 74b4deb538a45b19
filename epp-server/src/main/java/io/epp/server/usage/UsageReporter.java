package io.epp.server.usage;

import io.epp.scheduling.Named;
import io.epp.scheduling.Policy;
import io.epp.scheduling.api.AnswerProgress;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.api.Usage;
import io.epp.scheduling.plugins.tenant.AttributeReporter;
import io.epp.scheduling.plugins.tenant.Meter;
import io.epp.server.log.Logging;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.spi.LoggingEventBuilder;

/** Makes the usage records of one pool, for the log and for the gateway. Any thread may call. */
public final class UsageReporter {
    /** The namespace of the gateway's metadata that holds the record. */
    public static final String NAMESPACE = "epp.usage";

    private static final Logger LOG = LoggerFactory.getLogger(Logging.USAGE_LOGGER);
    private static final int MAX_TEXT_CHARS = 256;

    private record Declared(Policy policy, List<Named<AttributeReporter>> reporters) {}

    private final String pool;
    private final boolean logs;
    private final Supplier<Policy> policy;
    private volatile @Nullable Declared declared;

    public UsageReporter(String pool, boolean logs, Supplier<Policy> policy) {
        this.pool = pool;
        this.logs = logs;
        this.policy = policy;
    }

    /** Whether anything goes by the tokens of requests: a log, a reporter, a cap or a share. */
    public boolean isMetered() {
        return logs || tellsGateway() || !policy.get().ofKind(Meter.class).isEmpty();
    }

    /** Whether each request's record is logged. */
    public boolean isLogged() {
        return logs;
    }

    /** Whether the config has a {@code request-attribute-reporter}. */
    public boolean tellsGateway() {
        return !reporters().isEmpty();
    }

    /** Logs the request's record if that is asked for. Gives the gateway's metadata by namespace, whose values are texts, numbers or truths. */
    public Map<String, Map<String, Object>> report(String requestId, RequestSummary summary, AnswerProgress answer) {
        List<Named<AttributeReporter>> reporters = reporters();
        if (!logs && reporters.isEmpty()) {
            return Map.of();
        }
        Usage used = summary.tokensUsed(answer);
        Map<String, Object> record = recordOf(requestId, summary, used);
        if (logs) {
            LoggingEventBuilder line = LOG.atInfo();
            for (Map.Entry<String, Object> field : record.entrySet()) {
                line = line.addKeyValue(field.getKey(), field.getValue());
            }
            line.log("usage");
        }
        Map<String, Map<String, Object>> metadata = new HashMap<>();
        for (Named<AttributeReporter> reporter : reporters) {
            metadata.put(NAMESPACE, record);
            reporter.plugin()
                    .attributesOf(used)
                    .forEach((key, value) -> metadata.computeIfAbsent(key.namespace(), first -> new HashMap<>())
                            .put(key.name(), value));
        }
        return metadata;
    }

    @SuppressWarnings("ReferenceEquality") // A policy's own equality would compare all its plugins.
    private List<Named<AttributeReporter>> reporters() {
        Declared last = declared;
        Policy current = policy.get();
        if (last == null || last.policy() != current) {
            last = new Declared(current, current.ofKind(AttributeReporter.class));
            declared = last;
        }
        return last.reporters();
    }

    /** What did not happen, or is not known, is left out. */
    private Map<String, Object> recordOf(String requestId, RequestSummary summary, Usage used) {
        Map<String, Object> record = new LinkedHashMap<>();
        record.put("requestId", shortened(requestId));
        record.put("pool", pool);
        record.put("tenant", shortened(summary.tenant()));
        record.put("model", shortened(summary.request().model()));
        record.put("priority", summary.request().priority());
        summary.targets()
                .forEach(stage -> record.put(
                        stage.name().equals(Stage.DECODE) ? "endpoint" : stage.name() + "Endpoint",
                        stage.endpoint().address().toString()));
        record.put("promptTokens", used.promptTokens());
        record.put("completionTokens", used.completionTokens());
        if (used.cachedTokens() >= 0) {
            record.put("cachedTokens", used.cachedTokens());
        }
        record.put("estimated", summary.lacksUsage());
        putMillis(record, "waitMs", summary.arrivedAt(), summary.pickedAt());
        putMillis(record, "ttftMs", summary.arrivedAt(), summary.firstTokenAt());
        putMillis(record, "durationMs", summary.arrivedAt(), summary.endedAt());
        record.put("status", summary.status());
        record.put("outcome", summary.ending().name().toLowerCase(Locale.ROOT));
        return record;
    }

    private static void putMillis(Map<String, Object> record, String field, long from, long to) {
        if (to != RequestSummary.NEVER) {
            record.put(field, TimeUnit.NANOSECONDS.toMillis(to - from));
        }
    }

    private static String shortened(String text) {
        return text.substring(0, Math.min(text.length(), MAX_TEXT_CHARS));
    }
}
