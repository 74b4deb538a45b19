package io.epp.scheduling;

import io.epp.scheduling.api.Refusal;
import java.util.Objects;
import java.util.function.Supplier;

/** Calls plugins. One that throws is reported and skipped, and the request goes on without it. */
public record PluginInvoker(Telemetry telemetry) {
    /** Gives the plugin's answer, or the other one if it fails. A {@link Refusal} is no failure, and reaches the caller. */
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

    /** Like {@link #call}, for a plugin that may not refuse a request, so that a {@link Refusal} is a failure too. */
    public <T> T ask(Named<?> plugin, Supplier<T> work, Supplier<T> otherwise) {
        try {
            return Objects.requireNonNull(work.get(), "the plugin returned null");
        } catch (Exception | LinkageError | AssertionError | StackOverflowError fault) {
            telemetry.pluginFailed(plugin, fault);
            return otherwise.get();
        }
    }

    /** Like {@link #ask}, for a call that has no answer. */
    void run(Named<?> plugin, Runnable work) {
        try {
            work.run();
        } catch (Exception | LinkageError | AssertionError | StackOverflowError fault) {
            telemetry.pluginFailed(plugin, fault);
        }
    }
}
