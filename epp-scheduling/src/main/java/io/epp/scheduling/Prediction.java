package io.epp.scheduling;

import io.epp.scheduling.api.Latency;

/**
 * What a plugin expected of a request when it was picked for.
 *
 * @param nanos how long the plugin took to say so
 */
public record Prediction(Named<?> plugin, Latency latency, long nanos) {}
