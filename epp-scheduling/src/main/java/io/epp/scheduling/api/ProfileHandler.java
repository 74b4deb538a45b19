package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;
import java.util.function.Function;

/** Decides which scheduling profiles run for a request. A config has exactly one. */
public interface ProfileHandler extends Plugin {
    /**
     * Places the request.
     *
     * @param runProfile runs the profile of that name and gives its picks, or none if its filters left nothing
     * @throws Refusal to answer the client with an error
     */
    Placement handle(Cycle cycle, Function<String, List<Endpoint>> runProfile);
}
