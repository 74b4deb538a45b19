package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;

import io.epp.datastore.Address;
import io.epp.scheduling.api.Prompt;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import tools.jackson.databind.JsonNode;

/**
 * Where the two legs of an SGLang request meet, for pods in one process. The prefill starts only once its decode leg
 * has come, and the decode once the prefill is done. A leg waits for as long as its client stays.
 */
public final class BootstrapRooms {
    private record Key(String prefillIp, long number) {}

    private record Room(boolean openedByPrefill, CompletableFuture<Boolean> met, CompletableFuture<Boolean> done) {}

    /** The rooms in which one leg waits for the other. */
    private final Map<Key, Room> open = new HashMap<>();

    /** For a pod that runs as {@code --disaggregation-mode prefill}. */
    public KvConnector prefill() {
        return new Mode(true);
    }

    /** For a pod that runs as {@code --disaggregation-mode decode}. */
    public KvConnector decode() {
        return new Mode(false);
    }

    /** How many legs wait for their other half. */
    public synchronized int waiting() {
        return open.size();
    }

    private synchronized Room enter(Key key, boolean isPrefill) throws ApiError {
        Room room = open.get(key);
        if (room == null) {
            room = new Room(isPrefill, new CompletableFuture<>(), new CompletableFuture<>());
            open.put(key, room);
        } else if (room.openedByPrefill() == isPrefill) {
            throw badRequest("bootstrap_room", "bootstrap_room " + key.number() + " is in use by another request.");
        } else {
            open.remove(key);
            room.met().complete(true);
        }
        return room;
    }

    private synchronized void leave(Key key, Room room) {
        open.remove(key, room);
    }

    private static String namedPrefillIp(JsonNode body) throws ApiError {
        try {
            return Address.canonicalIp(Objects.requireNonNullElse(JsonBody.text(body, "bootstrap_host"), ""));
        } catch (IllegalArgumentException e) {
            throw badRequest("bootstrap_host", "bootstrap_host must be the prefill pod's IP address, without a port.");
        }
    }

    private final class Mode extends KvConnector {
        private final boolean isPrefill;

        Mode(boolean isPrefill) {
            this.isPrefill = isPrefill;
        }

        @Override
        Leg legOf(GenerationRequest request, JsonNode body, Address endpoint) throws ApiError {
            JsonNode number = body.path("bootstrap_room");
            if (!number.isIntegralNumber() || number.longValue(-1) < 0) {
                throw badRequest("bootstrap_room", "This pod runs one leg, so it needs a bootstrap_room of 63 bits.");
            }
            String named = namedPrefillIp(body);
            if (JsonBody.integer(body, "bootstrap_port").isEmpty()) {
                throw badRequest("bootstrap_port", "This pod runs one leg, so it needs a bootstrap_port.");
            }
            var key = new Key(isPrefill ? endpoint.ip() : named, number.longValue());
            Room room = enter(key, isPrefill);
            return new Leg() {
                @Override
                public CompletableFuture<?> ready() {
                    return isPrefill ? room.met() : room.done();
                }

                @Override
                public boolean isPrefillOnly() {
                    return isPrefill;
                }

                @Override
                public int receivedTokens(Prompt.Sequence prompt) {
                    return isPrefill ? 0 : prompt.tokens();
                }

                @Override
                public void onPrefilled(Prompt.Sequence prompt) {
                    room.done().complete(true);
                }

                @Override
                public void abandon() {
                    leave(key, room);
                }
            };
        }
    }
}
