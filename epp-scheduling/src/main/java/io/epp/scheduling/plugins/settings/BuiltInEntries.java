package io.epp.scheduling.plugins.settings;

import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginType;
import java.util.List;

/** Plugin types for behaviour that is always on. They are accepted, and a notice is logged at start-up. */
public final class BuiltInEntries {
    private static final String PARSED = "every known API is always parsed, and any other request is routed by load";
    private static final String MODELS = "the engines' model lists are always read";
    private static final String EVICTION =
            "flowControl.enableEviction ends requests of negative priority, the lowest and newest first";

    public static final List<PluginType<?>> TYPES = List.of(
            entry("openai-parser", PARSED),
            entry("anthropic-parser", PARSED),
            entry("vllmhttp-parser", PARSED),
            entry("sglanghttp-parser", PARSED),
            entry("vllmgrpc-parser", PARSED),
            entry("passthrough-parser", PARSED),
            entry("endpoint-notification-source", "plugins always follow the pool's members"),
            entry("sheddable-eviction-filter", EVICTION),
            entry("eviction-sheddable-filter", EVICTION),
            entry("priority-then-time-eviction-order-policy", EVICTION),
            entry("eviction-priority-then-time-ordering", EVICTION),
            entry("models-data-extractor", MODELS),
            new PluginType<>(
                    "models-data-source",
                    ScrapePlugins.MetricsSource.class,
                    (source, context) ->
                            "https".equals(source.scheme()) ? new SecuredModels(source) : context.builtIn(MODELS)));

    /** Says that the engines' serving ports speak TLS, and with which certificates. */
    public record SecuredModels(ScrapePlugins.MetricsSource source) implements Plugin {}

    private record None() {}

    private BuiltInEntries() {}

    private static PluginType<?> entry(String type, String reason) {
        return new PluginType<>(type, None.class, (none, context) -> context.builtIn(reason));
    }
}
