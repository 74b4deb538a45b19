package io.epp.server.process;

import io.epp.server.extproc.ExtProcSettings;
import io.epp.server.http.disagg.LegSettings;
import io.epp.server.pool.PoolSettings;
import io.epp.server.request.BodyLimits;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * All that a picker's process is built from.
 *
 * @param legs how the front runs a split request's legs
 * @param tracing the variables that say where spans go; null for no spans
 * @param notices what the log should say of the settings at start-up
 */
public record ServerSettings(
        PoolSettings pool,
        ListenSettings listen,
        ExtProcSettings extProc,
        LegSettings legs,
        BodyLimits.Settings bodies,
        Duration drainTimeout,
        @Nullable Map<String, String> tracing,
        boolean opensDebugRoutes,
        List<String> notices) {

    /** A picker with the defaults for everything else, which stops without draining. */
    public static ServerSettings of(PoolSettings pool, ListenSettings listen) {
        return new ServerSettings(
                pool,
                listen,
                ExtProcSettings.DEFAULTS,
                LegSettings.DEFAULTS,
                BodyLimits.Settings.DEFAULTS,
                Duration.ZERO,
                null,
                false,
                List.of());
    }
}
