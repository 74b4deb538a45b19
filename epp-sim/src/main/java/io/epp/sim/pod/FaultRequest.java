package io.epp.sim.pod;

import io.epp.datastore.support.Units;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** The body of {@code POST /sim/fault}. Without a duration, the fault lasts until the next such request. */
record FaultRequest(Fault fault, @Nullable Duration duration) {
    static final String PATH = "/sim/fault";

    private static final Set<String> FIELDS = Set.of("fault", "duration");

    static FaultRequest parse(JsonNode body) throws ApiError {
        for (String field : body.propertyNames()) {
            if (!FIELDS.contains(field)) {
                throw ApiError.badRequest(field, field + " is not known; the fields are fault and duration.");
            }
        }
        String name = JsonBody.text(body, "fault");
        String duration = JsonBody.text(body, "duration");
        if (name == null) {
            throw ApiError.badRequest("fault", "fault is required.");
        }
        try {
            var request = new FaultRequest(Fault.named(name), duration == null ? null : Units.duration(duration));
            if (request.fault == Fault.REFUSING && duration == null) {
                throw ApiError.badRequest("duration", "refusing needs a duration, since no request can end it.");
            }
            return request;
        } catch (IllegalArgumentException e) {
            throw ApiError.badRequest(null, e.getMessage() + ".");
        }
    }
}
