package io.epp.scheduling.plugins;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.ProfileHandler;
import java.util.List;
import java.util.function.Function;

/** Runs the only profile. */
final class SingleProfileHandler implements ProfileHandler {
    static final PluginType<Parameters> TYPE = new PluginType<>(
            "single-profile-handler",
            Parameters.class,
            (parameters, context) -> new SingleProfileHandler(context.profileNames()));

    record Parameters() {}

    private final String profile;

    private SingleProfileHandler(List<String> profiles) {
        if (profiles.size() != 1) {
            throw new IllegalArgumentException(
                    "single-profile-handler needs exactly one scheduling profile, but there are " + profiles.size()
                            + ": " + String.join(", ", profiles));
        }
        profile = profiles.get(0);
    }

    @Override
    public List<Endpoint> handle(Cycle cycle, Function<String, List<Endpoint>> runProfile) {
        return runProfile.apply(profile);
    }
}
