package io.epp.server.request;

import io.epp.datastore.Clock;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.BadBodyException;
import io.epp.server.body.request.BodyParser;
import io.epp.server.body.request.FormBody;
import io.epp.server.body.request.ParsedBody;
import org.jspecify.annotations.Nullable;

/** What a front needs of the process to begin requests. Any thread may call. */
public record Entrance(PoolChooser pools, BodyLimits limits, BodyParser parser, Clock clock) {
    public Exchange begin(Headers request) {
        return new Exchange(this, request);
    }

    public Entrance to(PoolChooser others) {
        return new Entrance(others, limits, parser, clock);
    }

    /** Chooses the pool by the model in a whole body, or by the header that rewrites it. The body is null if it was not read. */
    PoolServices choose(Headers headers, byte @Nullable [] body) throws Rejection {
        String model = "";
        String storedId = Api.responseIdIn(headers.path());
        try {
            if (body != null && headers.isForm()) {
                model = FormBody.read(body, headers.get("content-type")).model();
            } else if (body != null) {
                ParsedBody parsed = parser.read(Api.UNKNOWN, body);
                model = parsed.request().model();
                storedId = storedId.isEmpty() ? parsed.previousResponseId() : storedId;
            }
        } catch (BadBodyException e) {
            throw new Rejection(Rejection.Reason.BAD_REQUEST, String.valueOf(e.getMessage()));
        }
        return pools.choose(headers.modelRewrite().isEmpty() ? model : headers.modelRewrite(), storedId);
    }
}
