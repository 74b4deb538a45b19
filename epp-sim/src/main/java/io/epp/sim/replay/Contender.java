package io.epp.sim.replay;

import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.config.ConfigLoader;
import java.util.List;

/**
 * A policy to replay: always an EndpointPickerConfig, which a baseline fills with plugins of its own.
 *
 * @param baseline whether it stands for another router
 * @param plugins third-party types that the config may name
 * @param seesTargets whether requests carry the SLO's limits as their latency targets
 */
public record Contender(
        String name, String config, boolean baseline, List<PluginType<?>> plugins, boolean seesTargets) {
    /** The built-in policy, then the baselines. */
    public static final List<Contender> NAMED = List.of(
            new Contender("default", ConfigLoader.defaultText(), false),
            baseline("round-robin", "{type: round-robin-picker}"),
            baseline("least-requests", "{type: max-score-picker}"),
            new Contender("go-default", ConfigLoader.shippedText("go-default.yaml"), true),
            rule("llm-d-guide"),
            rule("sglang"),
            rule("dynamo"),
            rule("lmetric"));

    /** The built-in policy on KV events. It is not among the others, as it takes several times as long to replay. */
    public static final Contender PRECISE = new Contender("precise", ConfigLoader.shippedText("precise.yaml"), false);

    /** The built-in policy, told the targets. */
    public static final Contender SLO = new Contender("slo", ConfigLoader.defaultText(), false, List.of(), true);

    /** The built-in policy with the session gate. */
    public static final Contender GATE =
            new Contender("gate", ConfigLoader.withSessionGate(ConfigLoader.defaultText()), false);

    /** A policy of built-in plugins alone, which is told no targets. */
    public Contender(String name, String config, boolean baseline) {
        this(name, config, baseline, List.of(), false);
    }

    private static Contender rule(String name) {
        String picker = "{type: max-score-picker, parameters: {tieBreak: random}}";
        return baseline(name, "{type: " + name + "-rule}, " + picker + ", " + Baselines.exactProducers());
    }

    private static Contender baseline(String name, String plugins) {
        return new Contender(
                name, "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: [" + plugins + "]}", true);
    }
}
