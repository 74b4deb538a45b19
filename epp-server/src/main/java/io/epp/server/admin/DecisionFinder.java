package io.epp.server.admin;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.epp.datastore.EndpointSpec;
import io.epp.server.decisions.Decision;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Answers the queries of {@code /debug/decisions}. Any thread. */
final class DecisionFinder {
    private static final int DEFAULT_LIMIT = 50;
    private static final int MAX_FOLLOWED = 200;

    private record Key(@Nullable String pool, long id) {}

    /** The decisions that were given out while in flight. A busy pool's log drops them before they end, and their reader wants the outcome. */
    private final Cache<Key, Decision> followed = CacheBuilder.newBuilder()
            .concurrencyLevel(1)
            .maximumSize(MAX_FOLLOWED)
            .build();

    /**
     * Returns the newest that match. Throws {@link IllegalArgumentException} for a bad query.
     *
     * @param logged what the logs of the pools that the query asks for hold now
     */
    List<InPool<DecisionJson>> find(Stream<InPool<Decision>> logged, Map<String, List<String>> query) {
        long limit = wholeNumber(
                "limit",
                query.getOrDefault("limit", List.of("" + DEFAULT_LIMIT)).get(0));
        Stream<InPool<Decision>> among = query.containsKey("id") ? withIds(logged, query) : logged;
        Predicate<Decision> wanted = matcherOf(query);
        List<InPool<Decision>> found = among.filter(decision -> wanted.test(decision.item()))
                .sorted(Comparator.comparing(
                                (InPool<Decision> decision) -> decision.item().time())
                        .reversed())
                .limit(limit)
                .toList();
        return found.stream().map(this::follow).toList();
    }

    private InPool<DecisionJson> follow(InPool<Decision> decision) {
        DecisionJson json = DecisionJson.of(decision.item());
        if (json.outcome() instanceof DecisionJson.Running) {
            followed.put(new Key(decision.pool(), json.id()), decision.item());
        }
        return new InPool<>(decision.pool(), json);
    }

    private Stream<InPool<Decision>> withIds(Stream<InPool<Decision>> logged, Map<String, List<String>> query) {
        Set<Long> ids = query.getOrDefault("id", List.of()).stream()
                .map(id -> wholeNumber("id", id))
                .collect(Collectors.toSet());
        List<String> pools = query.get("pool");
        Stream<InPool<Decision>> remembered = followed.asMap().entrySet().stream()
                .map(entry -> new InPool<>(entry.getKey().pool(), entry.getValue()))
                .filter(decision -> pools == null || decision.pool() == null || pools.contains(decision.pool()));
        return Stream.concat(logged, remembered)
                .filter(decision -> ids.contains(decision.item().id()))
                .distinct();
    }

    private static Predicate<Decision> matcherOf(Map<String, List<String>> query) {
        List<String> requestIds = query.getOrDefault("requestId", List.of()).stream()
                .map(Decision::shortened)
                .toList();
        String search = Decision.shortened(
                        query.getOrDefault("search", List.of("")).get(0))
                .toLowerCase(Locale.ROOT);
        return decision -> (requestIds.isEmpty() || requestIds.contains(decision.requestId()))
                && (search.isEmpty()
                        || namesIn(decision)
                                .anyMatch(name -> name.toLowerCase(Locale.ROOT).contains(search)));
    }

    private static Stream<String> namesIn(Decision decision) {
        return Stream.concat(
                Stream.of(decision.requestId(), decision.model()),
                Stream.of(decision.endpoint(), decision.prefill())
                        .filter(Objects::nonNull)
                        .map(EndpointSpec::name));
    }

    private static long wholeNumber(String parameter, String text) {
        if (!text.matches("\\d{1,18}")) {
            throw new IllegalArgumentException(parameter + " must be a whole number");
        }
        return Long.parseLong(text);
    }
}
