package io.epp.scheduling.plugins.flow;

import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestIdentity;
import io.epp.scheduling.api.TenantIdentity;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The plugins that read a session or tenant id from a request's headers. */
public final class Identities {
    public static final String AGENT = "agent-identity";

    public static final String SESSION = "session-id-producer";

    public static final List<PluginType<?>> TYPES = List.of(
            new PluginType<>(AGENT, Agent.class, (agent, context) -> agent),
            new PluginType<>(SESSION, Session.class, (session, context) -> session));

    private static final List<String> AGENT_HEADERS =
            List.of("x-claude-code-session-id", "x-session-affinity", "session-id", "session_id");

    record Agent(List<String> additionalSessionHeaders) implements TenantIdentity {
        @Override
        public String of(Request request) {
            return firstGiven(Stream.concat(additionalSessionHeaders.stream(), AGENT_HEADERS.stream())
                    .map(request::header));
        }
    }

    public record Session(
            @Nullable String headerName, @Nullable String cookieName) implements RequestIdentity {
        public Session {
            if ((headerName == null) == (cookieName == null)) {
                throw new IllegalArgumentException("needs either a headerName or a cookieName");
            }
        }

        @Override
        public String of(Request request) {
            if (headerName != null) {
                return request.header(headerName).strip();
            }
            String start = cookieName + "=";
            return firstGiven(Stream.of(request.header("cookie").split(";", -1))
                    .map(String::strip)
                    .filter(cookie -> cookie.startsWith(start))
                    .map(cookie -> cookie.substring(start.length())));
        }
    }

    private Identities() {}

    public static String firstGiven(Stream<String> values) {
        return values.filter(value -> !value.isBlank()).findFirst().orElse("").strip();
    }
}
