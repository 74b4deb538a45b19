package io.epp.scheduling.plugins.affinity;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Runs a filter, then one of two others: on what it kept, or, if that was nothing, on what it was given. */
public record DecisionTreeFilter(Filter first, Filter ifAnyKept, Filter ifNoneKept) implements Filter {
    public static final PluginType<Tree> TYPE =
            new PluginType<>("decision-tree-filter", Tree.class, DecisionTreeFilter::of);

    record Tree(
            Branch current,
            @Nullable Branch nextOnSuccess,
            @Nullable Branch nextOnFailure,
            @Nullable Branch nextOnSuccessOrFailure) {}

    record Branch(@Nullable String pluginRef, @Nullable Tree decisionTree) {
        Branch {
            if ((pluginRef == null) == (decisionTree == null)) {
                throw new IllegalArgumentException("needs either a pluginRef or a decisionTree");
            }
        }

        Filter toFilter(PluginContext context) {
            return decisionTree != null
                    ? of(decisionTree, context)
                    : context.require(Objects.requireNonNull(pluginRef), Filter.class);
        }
    }

    private static Filter of(Tree tree, PluginContext context) {
        Branch success = tree.nextOnSuccess() != null ? tree.nextOnSuccess() : tree.nextOnSuccessOrFailure();
        Branch failure = tree.nextOnFailure() != null ? tree.nextOnFailure() : tree.nextOnSuccessOrFailure();
        // A branch that serves both ways is built once; twice would double the work at every level.
        Filter ifAny = success == null ? (cycle, kept) -> kept : success.toFilter(context);
        Filter ifNone = failure == null
                ? (cycle, given) -> List.of()
                : failure.equals(success) ? ifAny : failure.toFilter(context);
        return new DecisionTreeFilter(tree.current().toFilter(context), ifAny, ifNone);
    }

    @Override
    public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
        List<Endpoint> kept = first.filter(cycle, candidates);
        return kept.isEmpty() ? ifNoneKept.filter(cycle, candidates) : ifAnyKept.filter(cycle, kept);
    }
}
