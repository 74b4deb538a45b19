package io.epp.scheduling.plugins.tenant;

import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Usage;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;

/** Says what the gateway is told of a finished request's usage, for its rate limits and logs. Any thread may use it. */
public final class AttributeReporter implements Plugin {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            "request-attribute-reporter", Parameters.class, (parameters, context) -> new AttributeReporter(parameters));

    /** A place in the gateway's dynamic metadata. */
    public record Key(@Default("envoy.lb") String namespace, String name) {}

    record Attribute(
            Key key, String expression, @Default("true") String condition) {}

    record Parameters(List<Attribute> attributes) {}

    private record Rule(Key key, ToDoubleFunction<Usage> expression, ToDoubleFunction<Usage> condition) {}

    private final List<Rule> rules;

    private AttributeReporter(Parameters parameters) {
        rules = parameters.attributes().stream()
                .map(attribute -> new Rule(
                        attribute.key(),
                        UsageExpression.parse(attribute.expression()),
                        UsageExpression.parse(attribute.condition().isBlank() ? "true" : attribute.condition())))
                .toList();
    }

    /** Leaves out an attribute whose condition is not met, whose expression fails, or whose value is 0. */
    public Map<Key, Long> attributesOf(Usage usage) {
        Map<Key, Long> values = new HashMap<>();
        for (Rule rule : rules) {
            long value = (long) rule.expression().applyAsDouble(usage);
            if (value != 0 && rule.condition().applyAsDouble(usage) == 1) {
                values.put(rule.key(), value);
            }
        }
        return values;
    }
}
