package io.epp.scheduling.plugins.profile;

import io.epp.scheduling.api.Decider;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.plugins.support.Require;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The rules for when to split a request. */
public final class Deciders {
    private static final Pattern IF_AVAILABLE = Pattern.compile("(?i)(^|,)\\s*+if-available\\s*+([,;=]|$)");

    static final Decider ALWAYS = (cycle, decode) -> true;

    public static final PluginType<?> ALWAYS_TYPE =
            PluginType.withoutParameters("always-disagg-pd-decider", () -> ALWAYS);
    public static final PluginType<?> MULTIMODAL =
            PluginType.withoutParameters("always-disagg-multimodal-decider", () ->
                    (Decider) (cycle, decode) -> cycle.request().prompt().hasMedia());
    public static final PluginType<ByPrefix> PREFIX_BASED =
            new PluginType<>("prefix-based-pd-decider", ByPrefix.class, Deciders::byPrefix);

    record ByPrefix(
            @Default("0") int nonCachedTokens,
            @Default("0") int promptTokens,
            @Nullable String prefixMatchInfoProducerName) {
        ByPrefix {
            Require.atLeast("nonCachedTokens", nonCachedTokens, 0);
            Require.atLeast("promptTokens", promptTokens, 0);
        }
    }

    private Deciders() {}

    /** Whether its {@code prefer} header has {@code if-available}. */
    public static boolean asksForCacheOnly(Request request) {
        String preferences = request.header("prefer");
        return !preferences.isEmpty() && IF_AVAILABLE.matcher(preferences).find();
    }

    static Decider whenUncached(int tokens, int promptTokens, PrefixProducer prefixes) {
        return (cycle, decode) -> {
            int length = cycle.request().prompt().tokens();
            return length >= promptTokens && length - prefixes.match(cycle).matchedTokens(decode) >= tokens;
        };
    }

    private static Decider byPrefix(ByPrefix parameters, PluginContext context) {
        if (parameters.nonCachedTokens() == 0) {
            context.warn("nonCachedTokens is 0, so no request is split");
            return (cycle, decode) -> false;
        }
        return whenUncached(
                parameters.nonCachedTokens(),
                parameters.promptTokens(),
                context.prefixes(parameters.prefixMatchInfoProducerName()));
    }
}
