package io.epp.scheduling.plugins.profile;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.Refusal;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;

/** Runs the profile that a header names. */
public record HeaderProfileHandler(Parameters parameters, List<String> profiles) implements ProfileHandler {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("header-profile-handler", Parameters.class, (parameters, context) -> {
                if (context.profileNames().size() > 1
                        && !context.profileNames().contains(parameters.defaultProfile())) {
                    context.warn("there is no profile named \"" + parameters.defaultProfile()
                            + "\", so a request without the header is refused");
                }
                return new HeaderProfileHandler(parameters, context.profileNames());
            });

    private static final List<String> SPELLINGS = List.of("x-llm-d-epp-profile", "epp-profile");

    record Parameters(
            @Default("EPP-Profile") String headerName,
            @Default("decode") String defaultProfile) {}

    @Override
    public Placement handle(Cycle cycle, Function<String, List<Endpoint>> runProfile) {
        String header = parameters.headerName();
        boolean isUsual = SPELLINGS.contains(header.toLowerCase(Locale.ROOT));
        String named = (isUsual ? SPELLINGS : List.of(header))
                .stream()
                        .map(name -> cycle.request().header(name).strip())
                        .filter(value -> !value.isEmpty())
                        .findFirst()
                        .orElse("");
        String profile = profiles.size() == 1 ? profiles.get(0) : named.isEmpty() ? parameters.defaultProfile() : named;
        if (!profiles.contains(profile)) {
            throw new Refusal(
                    Refusal.Kind.BAD_REQUEST,
                    "the header " + parameters.headerName() + " must be one of: " + String.join(", ", profiles));
        }
        return Placement.on(runProfile.apply(profile));
    }
}
