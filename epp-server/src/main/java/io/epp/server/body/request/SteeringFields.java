package io.epp.server.body.request;

import com.google.protobuf.ByteString;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/** The fields of a request body that make an engine dial a host or use a rank. A client may set none of them. */
public enum SteeringFields {
    /** All such fields. In a pool with roles, only the proxy may talk to the engines' KV connectors. */
    ALL,
    /** For other pools. A connector's parameters stay unless they name a host, since they also carry LMCache's tags. */
    NAMING_HOST_OR_RANK;

    private static final List<Key> ALWAYS = List.of(
            Key.BOOTSTRAP_HOST,
            Key.BOOTSTRAP_PORT,
            Key.BOOTSTRAP_ROOM,
            Key.ROUTED_DP_RANK,
            Key.DATA_PARALLEL_RANK,
            Key.DISAGG_PREFILL_DP_RANK,
            Key.KV_ROUTER_HINT,
            Key.ENCODER_URLS);
    private static final List<Key> CONNECTORS = List.of(Key.KV_TRANSFER_PARAMS, Key.EC_TRANSFER_PARAMS);
    private static final List<String> ADDRESS_WORDS = List.of("host", "addr", "url", "endpoint", "rank", "peer");
    private static final Pattern REMOTE = Pattern.compile("remote_(?!decode|prefill)");

    /** Parameters that nest deeper are not searched, and count as naming a host. */
    private static final int MAX_DEPTH = 4;

    /** Whether the body has one. vLLM also reads them from the objects that it hands to the engine as they are. */
    public boolean areIn(Fields body) {
        JsonObject extras = body.get(Key.SAMPLING_PARAMS).member(Key.EXTRA_ARGS).object();
        JsonObject xargs = body.get(Key.VLLM_XARGS).object();
        return areAmong(body)
                || (extras != null && areAmong(extras.fields()))
                || (xargs != null && areAmong(xargs.fields()));
    }

    /** The body without them, and with all its other bytes as they were. */
    public JsonObject removedFrom(JsonObject body) {
        Map<String, ByteString> cleaned = new HashMap<>();
        Fields fields = body.fields();
        JsonObject xargs = fields.get(Key.VLLM_XARGS).object();
        if (xargs != null && areAmong(xargs.fields())) {
            cleaned.put(Key.VLLM_XARGS.jsonName(), xargs.edited(namesIn(xargs), Map.of()));
        }
        JsonObject sampling = fields.get(Key.SAMPLING_PARAMS).object();
        JsonObject extras = sampling == null ? null : sampling.object(Key.EXTRA_ARGS.jsonName());
        if (sampling != null && extras != null && areAmong(extras.fields())) {
            cleaned.put(
                    Key.SAMPLING_PARAMS.jsonName(),
                    sampling.edited(
                            name -> false,
                            Map.of(Key.EXTRA_ARGS.jsonName(), extras.edited(namesIn(extras), Map.of()))));
        }
        return body.editedObject(namesIn(body), cleaned);
    }

    private boolean areAmong(Fields members) {
        for (Key key : ALWAYS) {
            if (members.has(key)) {
                return true;
            }
        }
        return CONNECTORS.stream().anyMatch(key -> steers(members.get(key)));
    }

    private Predicate<String> namesIn(JsonObject object) {
        Fields members = object.fields();
        Set<Key> dropped = EnumSet.copyOf(ALWAYS);
        CONNECTORS.stream()
                .filter(key -> this == ALL || steers(members.get(key)))
                .forEach(dropped::add);
        return name -> dropped.contains(Key.of(name));
    }

    private boolean steers(JsonValue parameters) {
        return parameters.isPresent() && (this == ALL || namesHost(parameters, 0));
    }

    private static boolean namesHost(JsonValue value, int depth) {
        JsonObject object = value.object();
        if (object == null && !value.isArray()) {
            return false;
        }
        if (depth == MAX_DEPTH) {
            return true;
        }
        return object == null
                ? value.elements().anyMatch(element -> namesHost(element, depth + 1))
                : object.anyMember(
                        (name, member) -> (member.isPresent() && isOfAddress(name)) || namesHost(member, depth + 1));
    }

    /** One pattern for all the words would take many times as long as parsing the name did. */
    private static boolean isOfAddress(String name) {
        if (name.startsWith("lmcache.")) {
            return false;
        }
        for (String word : ADDRESS_WORDS) {
            if (name.contains(word)) {
                return true;
            }
        }
        return name.contains("remote_") && REMOTE.matcher(name).find();
    }
}
