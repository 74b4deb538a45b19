package io.epp.scheduling;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.ServedModel;
import io.epp.scheduling.plugins.load.Loads;
import io.epp.scheduling.plugins.profile.Revisions;
import io.epp.scheduling.plugins.profile.Roles;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Narrows the pool to the endpoints that can serve a request, before any config has a say. Call under the scheduler's lock. */
public final class Constraints {
    /** A prompt's length is an estimate, so a context is preferred only if it has this many times the room. */
    private static final double LENGTH_MARGIN = 1.25;

    private static final long NOT_FOUND_NANOS = Duration.ofMinutes(10).toNanos();
    private static final int MAX_NOT_FOUND = 4096;

    /** Some of the pool's endpoints, and why the others were left out. */
    record Choice(List<Endpoint> endpoints, List<Explanation.Dropped> dropped) {
        /** Keeps them all if none passes. */
        Choice keeping(String reason, Predicate<Endpoint> passes) {
            Map<Boolean, List<Endpoint>> parts = endpoints.stream().collect(Collectors.partitioningBy(passes));
            List<Endpoint> kept = parts.getOrDefault(true, List.of());
            List<Endpoint> others = parts.getOrDefault(false, List.of());
            if (kept.isEmpty() || others.isEmpty()) {
                return this;
            }
            var left = new Explanation.Dropped(
                    reason,
                    others.size(),
                    others.stream().limit(Explainer.SHOWN).map(Endpoint::spec).toList());
            return new Choice(
                    kept, Stream.concat(dropped.stream(), Stream.of(left)).toList());
        }
    }

    private record NotFound(Address engine, String adapter) {}

    private final Map<NotFound, Long> notFoundAt = new LinkedHashMap<>();
    private Supplier<? extends ModelLists> latest = () -> ModelLists.NONE;

    Constraints() {}

    public void follow(Supplier<? extends ModelLists> lists) {
        latest = lists;
    }

    /**
     * Requests of one group compete for the same engines. It is named after their base model, or after their adapter once an engine of
     * its base has refused that. It is empty for the whole pool.
     */
    public String groupOf(Request request, List<Endpoint> pool, long now) {
        ModelLists lists = latest.get();
        ServedModel model = request.handling().model();
        if (model.kind() == ServedModel.Kind.ADAPTER
                && !notFoundAt.isEmpty()
                && lists.lists(model.name())
                && pool.stream().anyMatch(endpoint -> hasRefused(endpoint, model.name(), now))) {
            return model.name();
        }
        return lists.hasSeveralBases() ? Objects.requireNonNullElse(lists.baseOf(model), "") : "";
    }

    /** Those of the endpoints that serve a group; all of them if none does any more. */
    public List<Endpoint> membersOf(String group, List<Endpoint> endpoints, long now) {
        return group.isEmpty()
                ? endpoints
                : serving(
                                new Choice(endpoints, List.of()),
                                group,
                                latest.get().baseOf(new ServedModel(group, ServedModel.Kind.ADAPTER)),
                                now)
                        .endpoints();
    }

    /** The endpoints that can serve the request at all. */
    public List<Endpoint> ableToServe(Request request, List<Endpoint> pool, long now) {
        return required(request, pool, now).endpoints();
    }

    /** Remembers an engine that does not load adapters on demand. Says whether the 404 was of that kind. */
    public boolean onNotFound(Request request, Endpoint endpoint, long now) {
        ServedModel model = request.handling().model();
        if (model.kind() != ServedModel.Kind.ADAPTER
                || request.handling().needsStoredState()
                || !latest.get().lacks(endpoint.address(), model.name())) {
            return false;
        }
        var key = new NotFound(endpoint.address(), model.name());
        notFoundAt.remove(key);
        notFoundAt.put(key, now);
        if (notFoundAt.size() > MAX_NOT_FOUND) {
            notFoundAt.remove(notFoundAt.keySet().iterator().next());
        }
        return true;
    }

    Choice required(Request request, List<Endpoint> pool, long now) {
        var choice = new Choice(pool, List.of());
        Address storedAt = request.handling().storedAt();
        if (storedAt != null) {
            choice = choice.keeping(
                    "stored-response", endpoint -> endpoint.address().equals(storedAt));
        }
        ModelLists lists = latest.get();
        ServedModel model = request.handling().model();
        boolean isAdapter = model.kind() == ServedModel.Kind.ADAPTER;
        String name = isAdapter ? model.name() : request.model();
        if (lists.areAlike() || name.isEmpty() || !lists.lists(name)) {
            return choice;
        }
        return serving(choice, name, isAdapter ? lists.baseOf(model) : null, now);
    }

    /** The base is null unless the name is an adapter's. */
    private Choice serving(Choice choice, String name, @Nullable String base, long now) {
        ModelLists lists = latest.get();
        return choice.keeping(
                "model",
                endpoint -> serves(lists, endpoint, name)
                        || (base != null && serves(lists, endpoint, base) && !hasRefused(endpoint, name, now)));
    }

    /** The parts of the required ones that are tried first, in turn: those that hold its adapter, then those whose context fits. */
    List<Choice> preferred(Cycle cycle, Choice required) {
        ModelLists lists = latest.get();
        if (lists.areAlike()) {
            return List.of();
        }
        ServedModel model = cycle.request().handling().model();
        Choice fitting = withRoom(cycle, required, lists);
        return Stream.of(model.kind() == ServedModel.Kind.ADAPTER ? holding(cycle, fitting, lists) : fitting, fitting)
                .distinct()
                .filter(part -> part.endpoints().size() < required.endpoints().size())
                .toList();
    }

    /** Leaves out the revisions that have no prefill endpoint, if another can split a request. One whose endpoints only fail stays, to be probed. */
    static Choice inWholeRevisions(Choice among) {
        Set<String> whole = Revisions.ableToSplit(among.endpoints());
        if (whole.isEmpty()) {
            return among;
        }
        Set<String> prefilling = among.endpoints().stream()
                .filter(Roles::prefills)
                .map(Revisions::of)
                .collect(Collectors.toSet());
        return among.keeping(
                "revision", endpoint -> Revisions.of(endpoint) == null || prefilling.contains(Revisions.of(endpoint)));
    }

    /** All of them, if every holder of the adapter is past the load bound. */
    private static Choice holding(Cycle cycle, Choice fitting, ModelLists lists) {
        ServedModel model = cycle.request().handling().model();
        Predicate<Endpoint> holds =
                endpoint -> lists.hasListed(endpoint.address()) && !lists.lacks(endpoint.address(), model.name());
        List<Endpoint> all = fitting.endpoints();
        var loads = new Loads(cycle, all);
        boolean hasHolderWithRoom = IntStream.range(0, all.size())
                .anyMatch(i -> holds.test(all.get(i))
                        && canAnswer(all.get(i))
                        && !loads.isPastBound(i, Loads.USUAL_DEVIATIONS));
        return hasHolderWithRoom ? fitting.keeping("adapter", holds) : fitting;
    }

    /** If no sound engine has the room, those with the most are preferred. */
    private static Choice withRoom(Cycle cycle, Choice among, ModelLists lists) {
        Request request = cycle.request();
        String base = lists.baseOf(request.handling().model());
        ToLongFunction<Endpoint> room = endpoint -> lists.contextLength(endpoint.address(), base);
        double needed = LENGTH_MARGIN
                        * request.prompt().sequences().stream()
                                .mapToInt(Prompt.Sequence::tokens)
                                .max()
                                .orElse(0)
                + request.maxOutputTokens();
        long most = among.endpoints().stream()
                .filter(Constraints::canAnswer)
                .mapToLong(room)
                .max()
                .orElse(0);
        return among.keeping(
                "context-length",
                endpoint -> room.applyAsLong(endpoint) == 0
                        || room.applyAsLong(endpoint) >= Math.min(needed, (double) most));
    }

    private static boolean canAnswer(Endpoint endpoint) {
        return Roles.decodes(endpoint) && !endpoint.health().isFailing();
    }

    /** An engine without a list is taken to be like the others, unless they differ in their base models. */
    private static boolean serves(ModelLists lists, Endpoint endpoint, String name) {
        return lists.hasListed(endpoint.address()) ? !lists.lacks(endpoint.address(), name) : !lists.hasSeveralBases();
    }

    private boolean hasRefused(Endpoint endpoint, String adapter, long now) {
        Long at = notFoundAt.get(new NotFound(endpoint.address(), adapter));
        return at != null && now - at < NOT_FOUND_NANOS;
    }
}
