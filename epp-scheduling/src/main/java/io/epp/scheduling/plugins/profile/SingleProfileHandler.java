package io.epp.scheduling.plugins.profile;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.plugins.support.Require;
import java.util.List;
import java.util.function.Function;

/** Runs the only profile. */
public final class SingleProfileHandler implements ProfileHandler {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            "single-profile-handler",
            Parameters.class,
            (parameters, context) -> new SingleProfileHandler(context.profileNames(), 0));

    /** For a gateway that reaches only one port of each pod, where a sidecar passes the request to the picked rank. */
    public static final PluginType<DataParallel> DATA_PARALLEL = new PluginType<>(
            "data-parallel-profile-handler",
            DataParallel.class,
            (parameters, context) -> new SingleProfileHandler(context.profileNames(), parameters.primaryPort()));

    record Parameters() {}

    record DataParallel(@Default("8000") int primaryPort) {
        DataParallel {
            Require.between("primaryPort", primaryPort, 1, 65_535);
        }
    }

    private final String profile;
    private final int port;

    private SingleProfileHandler(List<String> profiles, int port) {
        if (profiles.size() != 1) {
            throw new IllegalArgumentException("this handler needs exactly one scheduling profile, but there are "
                    + profiles.size() + ": " + String.join(", ", profiles));
        }
        profile = profiles.get(0);
        this.port = port;
    }

    @Override
    public Placement handle(Cycle cycle, Function<String, List<Endpoint>> runProfile) {
        return new Placement(runProfile.apply(profile), Placement.Split.NOT_ASKED, null, port);
    }
}
