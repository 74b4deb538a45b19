package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where a profile handler sends a request.
 *
 * @param destinations the pick, then any fallbacks; none refuses the request
 * @param stages those that run before the pick decodes, in order. Each counts as load until the first output. The picker
 *     names prefill and encode stages to the engines itself, and a {@link HeaderWriter} must name any other
 * @param port if not 0, the request goes to this port of the picked pod, with the pick named in a header
 */
public record Placement(List<Endpoint> destinations, List<Stage> stages, Split split, int port) {

    /** What became of the question whether to split the request. */
    public enum Split {
        NOT_ASKED,
        DECODE_ONLY,
        PREFILL_DECODE,
        /** It was to be split, but no prefill endpoint could take it. */
        NO_PREFILL_ENDPOINT
    }

    public Placement {
        stages = List.copyOf(stages);
    }

    /** For a request with at most one earlier stage, on the endpoint that computes the prompt for the pick. */
    public Placement(List<Endpoint> destinations, Split split, @Nullable Endpoint prefill, int port) {
        this(destinations, prefill == null ? List.of() : List.of(new Stage(Stage.PREFILL, prefill)), split, port);
    }

    /** The endpoint that computes the prompt for the pick; null if the pick does so itself. */
    public @Nullable Endpoint prefill() {
        for (Stage stage : stages) {
            if (stage.name().equals(Stage.PREFILL)) {
                return stage.endpoint();
            }
        }
        return null;
    }

    /** The endpoints that encode its media. */
    public List<Endpoint> encoders() {
        return stages.isEmpty()
                ? List.of()
                : stages.stream()
                        .filter(stage -> stage.name().equals(Stage.ENCODE))
                        .map(Stage::endpoint)
                        .toList();
    }

    /** For a request that runs whole on its destination. */
    public static Placement on(List<Endpoint> destinations) {
        return new Placement(destinations, Split.NOT_ASKED, null, 0);
    }
}
