package io.epp.scheduling;

/** What the scheduler reports as it works. Called under its lock, so it must be quick. */
public interface Telemetry {
    Telemetry NONE = new Telemetry() {};

    /** The stage is {@code Filter}, {@code Scorer} or {@code Picker}. */
    default void pluginRan(String stage, Named<?> plugin, long nanos) {}

    /** The plugin threw, and is skipped. Where nobody would hear of that, as in a benchmark, the request fails instead. */
    default void pluginFailed(Named<?> plugin, Throwable fault) {
        throw new IllegalStateException("the plugin " + plugin.name() + " failed", fault);
    }

    /** What a prefix producer knew of the picked endpoint, and its index's size after the pick. */
    default void prefixMatched(Named<?> producer, double share, int tokens, long indexedBlocks) {}
}
