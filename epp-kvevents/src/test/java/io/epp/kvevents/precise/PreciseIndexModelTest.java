package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.Tier;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.precise.PreciseIndex.Matches;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class PreciseIndexModelTest {
    private static final int[] BLOCK_SIZES = {16, 16, 32, 64, 4, 24};
    private static final List<String> SALTS = List.of("", "tenant");
    private static final List<Endpoint> POOL = Pools.of(140).snapshot().endpoints();

    /** A block is named by everything that leads up to it, so the model hashes nothing. */
    private record Block(String salt, int group, String tokens) {}

    private static final class NaiveRank {
        final Map<Block, List<Tier>> copies = new HashMap<>();
        final Endpoint endpoint;
        final int blockSize;

        NaiveRank(Endpoint endpoint, int blockSize) {
            this.endpoint = endpoint;
            this.blockSize = blockSize;
        }

        Block block(String salt, int group, int[] prompt, int index) {
            return new Block(salt, group, new String(prompt, 0, (index + 1) * blockSize));
        }

        KvEvent randomEvent(Random random, int[] prompt, String salt) {
            int group = random.nextInt(5) / 4;
            Tier tier = Tier.values()[Math.max(0, random.nextInt(5) - 2)];
            int blocks = prompt.length / blockSize;
            int from = random.nextBoolean() ? 0 : random.nextInt(blocks);
            int to = from + 1 + random.nextInt(blocks - from);
            Store store = Store.of(prompt)
                    .blockSize(blockSize)
                    .blocks(from, to)
                    .seed(salt.hashCode())
                    .cacheSalt(salt)
                    .group(group, "full_attention")
                    .in(tier.name());
            List<Block> named = IntStream.range(from, to)
                    .mapToObj(index -> block(salt, group, prompt, index))
                    .toList();
            int choice = random.nextInt(60);
            if (choice == 0) {
                copies.clear();
                return new KvEvent.Cleared();
            }
            if (choice < 25) {
                named.stream()
                        .filter(copies::containsKey)
                        .forEach(block -> copies.get(block).remove(tier));
                copies.values().removeIf(List::isEmpty);
                return store.removed();
            }
            boolean hasTokens = choice >= 35;
            if (hasTokens && from == 0 && tier == Tier.GPU && copies.containsKey(named.get(0))) {
                // That may be a re-announcement, which lists of copies do not model.
                return new KvEvent.Removed(new long[0], KvEvent.Place.UNSPECIFIED);
            }
            boolean hasParent = from == 0 || copies.containsKey(block(salt, group, prompt, from - 1));
            for (Block block : named) {
                hasParent = copies.containsKey(block) || (hasTokens && hasParent);
                if (hasParent) {
                    copies.computeIfAbsent(block, absent -> new ArrayList<>()).add(tier);
                }
            }
            return hasTokens ? store.stored() : store.offloaded();
        }

        void check(Matches matches, int[] prompt, String salt, TierWeights weights) {
            int run = 0;
            double weighted = 0;
            boolean isBroken = false;
            for (int index = 0; index < prompt.length / blockSize && !isBroken; index++) {
                int end = (index + 1) * blockSize;
                if (end % 16 == 0) {
                    List<Tier> tiers = new ArrayList<>(copies.getOrDefault(block(salt, 0, prompt, index), List.of()));
                    tiers.addAll(copies.getOrDefault(block(salt, 1, prompt, index), List.of()));
                    isBroken = tiers.isEmpty();
                    weighted += (end / 16 - run)
                            * tiers.stream().mapToDouble(weights::of).max().orElse(0);
                    run = isBroken ? run : end / 16;
                }
            }
            assertThat(matches.run(endpoint)).isEqualTo(run);
            assertThat(matches.weighted(endpoint)).isEqualTo(weighted);
            assertThat(matches.isWhole(endpoint)).isEqualTo(run > 0 && !isBroken);
        }

        long blocksIn(Tier tier) {
            return copies.values().stream()
                    .filter(tiers -> tiers.contains(tier))
                    .count();
        }
    }

    @Property(seed = "5", tries = 40)
    void agreesWithListsOfCopies(@ForAll long seed) {
        var random = new Random(seed);
        var index = new PreciseIndex(() -> Long.MAX_VALUE);
        POOL.forEach(endpoint -> index.apply(endpoint, "", List.of()));
        // Few ranks, so that they share blocks, but spread over three words of ranks.
        List<NaiveRank> ranks = random.ints(0, POOL.size())
                .distinct()
                .limit(6)
                .mapToObj(at -> new NaiveRank(POOL.get(at), BLOCK_SIZES[random.nextInt(BLOCK_SIZES.length)]))
                .toList();
        List<int[]> prompts = branchingPrompts(random);
        for (int step = 0; step < 400; step++) {
            NaiveRank rank = ranks.get(random.nextInt(ranks.size()));
            int[] prompt = prompts.get(random.nextInt(prompts.size()));
            String salt = SALTS.get(random.nextInt(4) / 3);
            if (random.nextInt(50) == 0) {
                rank.copies.clear();
                index.forget(rank.endpoint);
            } else {
                List<KvEvent> batch = IntStream.range(0, random.nextInt(4))
                        .mapToObj(event -> rank.randomEvent(random, prompt, salt))
                        .toList();
                index.apply(rank.endpoint, "", batch);
            }

            var weights = new TierWeights(1, random.nextInt(5) / 4.0, random.nextInt(5) / 4.0);
            Matches matches = index.lookup("base", false, salt, TokenChain.keysOf(prompt), weights);
            ranks.forEach(each -> each.check(matches, prompt, salt, weights));
            assertThat(index.size())
                    .isEqualTo(
                            ranks.stream().mapToLong(each -> each.copies.size()).sum());
            for (Tier tier : Tier.values()) {
                assertThat(index.blocks(rank.endpoint, tier)).isEqualTo(rank.blocksIn(tier));
            }
        }
        POOL.forEach(index::forget);
        assertThat(index.bytes()).isZero();
    }

    private static List<int[]> branchingPrompts(Random random) {
        List<int[]> prompts = new ArrayList<>(List.of(random.ints(1200, 0, 3).toArray()));
        while (prompts.size() < 5) {
            int[] branch = Arrays.copyOf(prompts.get(random.nextInt(prompts.size())), 64 + random.nextInt(400));
            branch[random.nextInt(branch.length)]++;
            prompts.add(branch);
        }
        return prompts;
    }
}
