package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.admission.Admission;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Bounds the label values that clients choose. Each combination of them costs a dozen histograms, so combinations are what
 * is capped. Any thread may call.
 */
final class ClientLabels {
    static final String OTHER = "other";
    static final Duration WARNING_PERIOD = Duration.ofMinutes(10);

    private static final Logger LOG = LoggerFactory.getLogger(ClientLabels.class);
    private static final int MAX_LENGTH = 200;

    /** A model that a rule names may have this many combinations of target and priority outside any cap. */
    private static final int FREE_FOR_A_RULE = 16;

    private static final int PRIORITIES_OF_OTHER = 8;

    /** What a request would like its labels to be. */
    record Asked(ModelName model, ModelName target, String fairnessId, int priority) {}

    private record Model(String name, String target, int priority) {}

    private record Pair(Model model, String tenant) {}

    private final LabelLimits limits;
    private final LabelRoom room;
    private final Throttle warnings;
    private final Set<Pair> pairs = ConcurrentHashMap.newKeySet();
    private final Set<String> targets = ConcurrentHashMap.newKeySet();
    private final Set<Model> models = new HashSet<>();
    private final Set<String> tenants = ConcurrentHashMap.newKeySet();
    private final Set<Integer> prioritiesOfOther = new HashSet<>();
    private final Map<String, Integer> freeByName = new HashMap<>();
    private int listed;
    private int unlisted;

    ClientLabels(LabelLimits limits, LabelRoom room, Clock clock) {
        this.room = room;
        this.limits = limits;
        warnings = new Throttle(clock, WARNING_PERIOD);
    }

    /** Whether the name is no invention of a client's: a rule or a list has it, or an engine has served it. */
    boolean isKnown(ModelName name) {
        return name.source() != ModelName.Source.CLIENT || name.text().isEmpty() || targets.contains(name.text());
    }

    /** Whether the request may have its labels before an engine has served it. Without a model, nothing vouches for a new tenant. */
    boolean isKnown(Asked asked) {
        return isKnown(asked.target())
                && (!asked.target().text().isEmpty()
                        || asked.fairnessId().equals(Admission.DEFAULT_TENANT)
                        || tenants.contains(asked.fairnessId()));
    }

    /** The tenant's name if it has series, and else "other". */
    String ofTenant(String tenant) {
        return tenant.equals(Admission.DEFAULT_TENANT) || tenants.contains(tenant) ? tenant : OTHER;
    }

    /** The labels of a request that no engine has served. */
    String[] unserved(Asked asked) {
        if (isKnown(asked)) {
            return admit(asked);
        }
        return isKnown(asked.target())
                ? admit(new Asked(asked.model(), asked.target(), OTHER, asked.priority()))
                : other(asked.priority());
    }

    /** The labels of a request whose target is known or has just been served, as far as the caps allow. */
    String[] admit(Asked asked) {
        String target = printable(asked.target().text());
        // After a rewrite, an answer says nothing of the name that the client sent.
        boolean isReal = isKnown(asked.model()) || asked.model().text().equals(target);
        var model = new Model(isReal ? printable(asked.model().text()) : OTHER, target, asked.priority());
        var pair = new Pair(model, printable(asked.fairnessId()));
        return pairs.contains(pair) ? valuesOf(model, pair.tenant()) : admitNew(pair, asked);
    }

    /** The labels of a request whose model gets no series. Its tenant gets none either. */
    synchronized String[] other(int priority) {
        if (prioritiesOfOther.size() < PRIORITIES_OF_OTHER) {
            prioritiesOfOther.add(priority);
        }
        return new String[] {
            OTHER, OTHER, OTHER, prioritiesOfOther.contains(priority) ? Integer.toString(priority) : OTHER
        };
    }

    private synchronized String[] admitNew(Pair pair, Asked asked) {
        Model model = pair.model();
        if (!models.contains(model)) {
            if (model.target().equals(OTHER) || !takeRoom(model, asked)) {
                return other(model.priority());
            }
            models.add(model);
            targets.add(model.target());
        }
        return valuesOf(model, pairs.contains(pair) || takeRoom(pair) ? pair.tenant() : OTHER);
    }

    private boolean takeRoom(Model model, Asked asked) {
        boolean isOfRule = asked.model().source() == ModelName.Source.RULE
                || asked.target().source() == ModelName.Source.RULE;
        if (isOfRule && freeByName.getOrDefault(model.name(), 0) < FREE_FOR_A_RULE && hasSharedRoom()) {
            freeByName.merge(model.name(), 1, Integer::sum);
            return true;
        }
        if (asked.target().source() == ModelName.Source.CLIENT) {
            boolean hasRoom =
                    isBelow(limits.unlistedModels(), unlisted, "models that no engine lists", "--max-label-values")
                            && hasSharedRoom();
            unlisted += hasRoom ? 1 : 0;
            return hasRoom;
        }
        boolean hasRoom = isBelow(limits.models(), listed, "models", "--max-label-values") && hasSharedRoom();
        listed += hasRoom ? 1 : 0;
        return hasRoom;
    }

    private boolean takeRoom(Pair pair) {
        String tenant = pair.tenant();
        boolean isNew = !tenant.equals(Admission.DEFAULT_TENANT) && !tenants.contains(tenant);
        if (tenant.equals(OTHER)
                || (isNew && !isBelow(limits.tenants(), tenants.size(), "tenants", "--max-tenant-labels"))
                || !isBelow(limits.pairs(), pairs.size(), "pairs of model and tenant", "--max-label-values")
                || !hasSharedRoom()) {
            return false;
        }
        if (isNew) {
            tenants.add(tenant);
        }
        pairs.add(pair);
        return true;
    }

    private boolean hasSharedRoom() {
        boolean hasRoom = room.take();
        if (!hasRoom && warnings.allows("shared")) {
            LOG.warn(
                    "the pools together have all the series that --max-label-values allows; further ones are labelled \"other\"");
        }
        return hasRoom;
    }

    private boolean isBelow(int limit, int count, String what, String flag) {
        if (count >= limit && warnings.allows(what)) {
            LOG.warn("the metrics have series for {} {}; further ones are labelled \"other\" ({})", limit, what, flag);
        }
        return count < limit;
    }

    private static String[] valuesOf(Model model, String tenant) {
        return new String[] {model.name(), model.target(), tenant, Integer.toString(model.priority())};
    }

    /** Unpaired surrogates would all be written as "?", and two series that read alike make the page invalid. */
    private static String printable(String value) {
        boolean isUnfit = value.length() > MAX_LENGTH
                || value.codePoints().anyMatch(point -> Character.getType(point) == Character.SURROGATE);
        return isUnfit ? OTHER : value;
    }
}
