package io.epp.scheduling;

import io.epp.scheduling.api.Refusal;
import java.util.Objects;
import java.util.function.Supplier;

/** Calls plugins so that a fault in one costs its contribution, not the request. */
record PluginInvoker(Telemetry telemetry) {
    /** A {@link Refusal} is the plugin's answer, and passes. */
    <T> T call(Named<?> plugin, Supplier<T> work, Supplier<T> otherwise) {
        try {
            return Objects.requireNonNull(work.get(), "the plugin returned null");
        } catch (Refusal refusal) {
            throw refusal;
        } catch (Exception | LinkageError | AssertionError | StackOverflowError fault) {
            telemetry.pluginFailed(plugin, fault);
            return otherwise.get();
        }
    }

    /** For a call that has no right to refuse. Says whether it went well. */
    boolean run(Named<?> plugin, Runnable work) {
        try {
            work.run();
            return true;
        } catch (Exception | LinkageError | AssertionError | StackOverflowError fault) {
            telemetry.pluginFailed(plugin, fault);
            return false;
        }
    }
}
