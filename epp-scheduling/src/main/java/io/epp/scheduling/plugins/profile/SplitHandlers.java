package io.epp.scheduling.plugins.profile;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Decider;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.plugins.profile.SplitHandler.WhenNoPrefill;
import io.epp.scheduling.plugins.support.Require;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Each generation's way of configuring a {@link SplitHandler}. */
public final class SplitHandlers {
    public static final PluginType<Disagg> DISAGG =
            new PluginType<>("disagg-profile-handler", Disagg.class, SplitHandlers::disagg);
    public static final PluginType<Pd> PD = new PluginType<>("pd-profile-handler", Pd.class, SplitHandlers::pd);
    public static final PluginType<Headers> HEADERS = new PluginType<>(
            "disagg-headers-handler",
            Headers.class,
            (parameters, context) -> parameters.setPrefillerUrl()
                    ? parameters
                    : context.builtIn("the prefill header is set whenever a request is split"));

    private static final String DECODE = "decode";
    private static final String PREFILL = "prefill";

    enum StageOrder {
        DECODE_FIRST,
        PREFILL_FIRST
    }

    record Stages(
            @Nullable String decode,
            @Nullable String prefill,
            @Nullable String encode) {}

    record StageDeciders(@Nullable String prefill, @Nullable String encode) {}

    record Disagg(
            Stages profiles,
            StageDeciders deciders,
            @Default("decode-first") StageOrder stageOrder,
            @Default("decode-alone") WhenNoPrefill whenNoPrefill,
            @Default("false") boolean onlyWithRoles) {}

    record Pd(
            @Default(DECODE) String decodeProfile,
            @Default(PREFILL) String prefillProfile,
            @Nullable String deciderPluginName,
            @Nullable Integer threshold,
            @Default("0") int primaryPort,
            @Default("decode-alone") WhenNoPrefill whenNoPrefill,
            @Nullable String prefixMatchInfoProducerName,
            @Nullable String prefixPluginType,
            @Nullable String prefixPluginName,
            @Nullable Integer hashBlockSize) {
        Pd {
            Require.atLeast("threshold", Objects.requireNonNullElse(threshold, 0), 0);
            Require.between("primaryPort", primaryPort, 0, 65_535);
        }
    }

    /** The first sidecars read a URL, from another header. */
    record Headers(
            @Nullable String prefillProfile,
            @Nullable String encodeProfile,
            @Default("false") boolean setPrefillerUrl) implements HeaderWriter {
        @Override
        public void onRequest(Cycle cycle, Map<String, String> headers) {
            Endpoint prefill = cycle.prefill();
            if (prefill != null) {
                headers.put("x-prefiller-url", "http://" + prefill.address());
            }
        }
    }

    private SplitHandlers() {}

    private static ProfileHandler disagg(Disagg parameters, PluginContext context) {
        String decode = Objects.requireNonNullElse(parameters.profiles().decode(), DECODE);
        String prefill = Objects.requireNonNullElse(parameters.profiles().prefill(), PREFILL);
        String named = parameters.deciders().prefill();
        SplitHandler.Encoding encoding = encoding(parameters, context);
        boolean always = parameters.stageOrder() == StageOrder.PREFILL_FIRST;
        if (always && named != null) {
            throw new IllegalArgumentException(
                    "stageOrder prefill-first always splits, so it takes no prefill decider");
        }
        Decider decider = always ? Deciders.ALWAYS : named == null ? null : context.require(named, Decider.class);
        return new SplitHandler(
                existing(decode, context),
                prefill,
                decider == null && encoding != null ? (cycle, endpoint) -> false : usable(decider, prefill, context),
                parameters.whenNoPrefill(),
                parameters.onlyWithRoles(),
                0,
                encoding);
    }

    private static SplitHandler.@Nullable Encoding encoding(Disagg parameters, PluginContext context) {
        String profile = Objects.requireNonNullElse(parameters.profiles().encode(), Stage.ENCODE);
        String decider = parameters.deciders().encode();
        if (decider != null && context.profileNames().contains(profile)) {
            return new SplitHandler.Encoding(profile, context.require(decider, Decider.class));
        }
        if (decider != null || context.profileNames().contains(profile)) {
            context.warn("no media go to encoders, because there is no "
                    + (decider == null ? "encode decider" : "scheduling profile named \"" + profile + "\""));
        }
        return null;
    }

    private static ProfileHandler pd(Pd parameters, PluginContext context) {
        if (parameters.prefixPluginType() != null
                || parameters.prefixPluginName() != null
                || parameters.hashBlockSize() != null) {
            context.warn(
                    "prefixPluginType, prefixPluginName and hashBlockSize have no effect: the index in use is read");
        }
        String named = parameters.deciderPluginName();
        if (named != null && parameters.threshold() != null) {
            context.warn("threshold has no effect, because deciderPluginName is given");
        } else if (named == null && parameters.threshold() == null) {
            named = context.firstOf(Deciders.PREFIX_BASED.name()).orElse(null);
        }
        int bytes = Objects.requireNonNullElse(parameters.threshold(), 0);
        Decider decider = named != null
                ? context.require(named, Decider.class)
                : bytes == 0
                        ? Deciders.ALWAYS
                        : Deciders.whenUncached(
                                (bytes - 1) / Prompt.BYTES_PER_TOKEN + 1,
                                0,
                                context.prefixes(parameters.prefixMatchInfoProducerName()));
        return new SplitHandler(
                existing(parameters.decodeProfile(), context),
                parameters.prefillProfile(),
                usable(decider, parameters.prefillProfile(), context),
                parameters.whenNoPrefill(),
                false,
                parameters.primaryPort(),
                null);
    }

    private static Decider usable(@Nullable Decider decider, String prefillProfile, PluginContext context) {
        if (decider != null && context.profileNames().contains(prefillProfile)) {
            return decider;
        }
        context.warn("no request is split, because there is no "
                + (decider == null ? "prefill decider" : "scheduling profile named \"" + prefillProfile + "\""));
        return (cycle, decode) -> false;
    }

    private static String existing(String profile, PluginContext context) {
        if (!context.profileNames().contains(profile)) {
            throw new IllegalArgumentException("decoding needs a scheduling profile named \"" + profile
                    + "\"; there are: " + String.join(", ", context.profileNames()));
        }
        return profile;
    }
}
