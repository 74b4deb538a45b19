package io.epp.scheduling.config.legacy;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.config.schema.Binder;
import io.epp.scheduling.config.schema.Schema.PluginEntry;
import io.epp.scheduling.config.schema.Schema.Text;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** Rewrites the plugin entries of earlier generations, so that plugins know only today's names. */
public final class LegacyPlugins {
    private static final Map<String, String> RENAMED_TYPES = Map.of(
            "kv-cache-scorer",
            "kv-cache-utilization-scorer",
            "model-server-protocol-metrics",
            "core-metrics-extractor",
            "prefill-header-handler",
            "disagg-headers-handler",
            "by-label-selector",
            "label-selector-filter",
            "model-server-protocol-models",
            "models-data-extractor");
    private static final List<String> INDEX_PARAMETERS = List.of(
            "hashBlockSize",
            "blockSize",
            "blockSizeTokens",
            "maxPrefixBlocksToMatch",
            "maxPrefixTokensToMatch",
            "lruCapacityPerServer",
            "autoTune");

    /** The block size of the generation that kept index parameters on the scorer. */
    private static final int OLD_BLOCK_TOKENS = 16;

    /** That generation's tiny blocks could add up to less than the shortest match that earns credit. */
    private static final int MIN_MATCH_LIMIT_TOKENS = 256;

    private record OldIndex(
            @Default("0") int hashBlockSize,
            @Default("0") int blockSize,
            @Default("0") int blockSizeTokens,
            @Default("0") int maxPrefixBlocksToMatch,
            @Default("0") int maxPrefixTokensToMatch,
            @Default("0") int lruCapacityPerServer,
            @Default("true") boolean autoTune) {

        double blockTokens() {
            int bytes = blockSize > 0 ? blockSize : hashBlockSize;
            if (blockSizeTokens > 0) {
                return blockSizeTokens;
            }
            return bytes > 0 ? (double) bytes / Prompt.BYTES_PER_TOKEN : OLD_BLOCK_TOKENS;
        }
    }

    private static final Map<String, List<String>> FLAT_STAGE_PARAMETERS = Map.of(
            "decodeProfile",
            List.of("profiles", "decode"),
            "prefillProfile",
            List.of("profiles", "prefill"),
            "encodeProfile",
            List.of("profiles", "encode"),
            "deciderPluginName",
            List.of("deciders", "prefill"),
            "prefillDeciderPluginName",
            List.of("deciders", "prefill"),
            "encodeDeciderPluginName",
            List.of("deciders", "encode"));

    private static final String PRECISE_SCORER = "precise-prefix-cache-scorer";
    private static final List<String> SCORER_PARAMETERS =
            List.of("prefixMatchInfoProducerName", "matchLengthWeight", "matchLengthScaleTokens", "preventPinning");

    private final List<PluginEntry> declared;
    private final Findings findings;
    private final List<PluginEntry> translated = new ArrayList<>();

    private LegacyPlugins(List<PluginEntry> declared, Findings findings) {
        this.declared = declared;
        this.findings = findings;
    }

    /** The type names that are accepted but have no plugin of their own. */
    public static List<String> aliases() {
        return Stream.concat(RENAMED_TYPES.keySet().stream(), Stream.of(PRECISE_SCORER, "tokenizer"))
                .toList();
    }

    public static List<PluginEntry> translate(List<PluginEntry> entries, Findings findings) {
        var spellings = new LegacyPlugins(entries, findings);
        entries.forEach(spellings::add);
        return spellings.translated;
    }

    private void add(PluginEntry entry) {
        Text type = entry.type();
        String renamed = RENAMED_TYPES.get(type.value());
        if (renamed != null) {
            findings.warn(type.at(), type.value() + " is now called " + renamed);
            translated.add(new PluginEntry(new Text(renamed, type.at()), entry.nameOrType(), entry.parameters()));
        } else if (type.value().equals("disagg-profile-handler")
                && entry.parameters().asMap() != null) {
            addDisaggHandler(entry);
        } else if (type.value().startsWith("session-affinity-")
                && !entry.parameters().field("headerName").isNull()) {
            Map<String, YamlNode> parameters = parametersOf(entry);
            YamlNode header = Objects.requireNonNull(parameters.remove("headerName"));
            findings.warn(header, "headerName is now called encodedEndpointHeaderConfig.header");
            parameters.putIfAbsent("encodedEndpointHeaderConfig", header.with(Map.of("header", header)));
            translated.add(withParameters(entry, parameters));
        } else if (type.value().equals("tokenizer")) {
            addTokenizer(entry);
        } else if (type.value().equals(PRECISE_SCORER)
                || (type.value().equals("prefix-cache-scorer")
                        && "cache_tracking"
                                .equals(entry.parameters().field("mode").asText()))) {
            addPreciseScorer(entry);
        } else if (type.value().equals("prefix-cache-scorer")
                && entry.parameters().asMap() != null) {
            addPrefixScorer(entry);
        } else if (type.value().equals(PrefixProducer.DEFAULT)
                && entry.parameters().asMap() != null) {
            Map<String, YamlNode> parameters = parametersOf(entry);
            YamlNode blockSize = parameters.remove("blockSize");
            if (blockSize != null) {
                findings.warn(blockSize, "blockSize is now called blockSizeTokens");
                parameters.putIfAbsent("blockSizeTokens", blockSize);
            }
            translated.add(withParameters(entry, parameters));
        } else {
            translated.add(entry);
        }
    }

    private void addDisaggHandler(PluginEntry handler) {
        Map<String, YamlNode> parameters = parametersOf(handler);
        Map<String, Map<String, YamlNode>> nested = new LinkedHashMap<>();
        parametersOf(handler).forEach((flat, value) -> {
            List<String> path = FLAT_STAGE_PARAMETERS.get(flat);
            if (path == null) {
                return;
            }
            String today = String.join(".", path);
            if (parameters.containsKey("profiles") || parameters.containsKey("deciders")) {
                findings.error(value, flat + " cannot be mixed with profiles and deciders; write it as " + today);
            } else {
                findings.warn(value, flat + " is now called " + today);
            }
            parameters.remove(flat);
            nested.computeIfAbsent(path.get(0), first -> new LinkedHashMap<>()).put(path.get(1), value);
        });
        nested.forEach((group, values) ->
                parameters.putIfAbsent(group, handler.parameters().with(values)));
        translated.add(withParameters(handler, parameters));
    }

    /** The old model name was for a tokenizer sidecar on a Unix socket. In today's plugin it would select a render service. */
    private void addTokenizer(PluginEntry entry) {
        YamlNode at = entry.type().at();
        findings.warn(
                at, "tokenizer is now called token-producer; without vllm.url, the engines' own /tokenize is asked");
        Map<String, YamlNode> parameters = parametersOf(entry);
        if (!parameters.containsKey("vllm")) {
            parameters.remove("modelName");
        }
        translated.add(new PluginEntry(
                new Text("token-producer", at),
                entry.nameOrType(),
                entry.parameters().with(parameters)));
    }

    /** Splits the scorer that had its own index into today's scorer and producer. A config has one such producer. */
    private void addPreciseScorer(PluginEntry scorer) {
        YamlNode at = scorer.type().at();
        Map<String, YamlNode> moved = parametersOf(scorer);
        moved.remove("mode");
        Map<String, YamlNode> kept = new LinkedHashMap<>(moved);
        kept.keySet().retainAll(SCORER_PARAMETERS);
        moved.keySet().removeAll(SCORER_PARAMETERS);
        String producer = Stream.concat(declared.stream(), translated.stream())
                .filter(entry -> entry.type().value().equals(PrefixProducer.PRECISE))
                .map(entry -> entry.nameOrType().value())
                .findFirst()
                .orElse(null);
        if (producer == null) {
            producer = scorer.nameOrType().value() + "-index";
            // That generation's engines connected to the picker unless told otherwise.
            moved.putIfAbsent("kvEventsConfig", at.with(Map.of("zmqEndpoint", at.with("tcp://*:5557"))));
            translated.add(new PluginEntry(
                    new Text(PrefixProducer.PRECISE, at),
                    new Text(producer, at),
                    scorer.parameters().with(moved)));
        } else if (!moved.isEmpty()) {
            findings.warn(
                    scorer.parameters(),
                    String.join(", ", moved.keySet()) + ": no effect, because the index is " + producer);
        }
        findings.warn(
                at,
                "the precise scorer is now prefix-cache-scorer with a " + PrefixProducer.PRECISE + "; using "
                        + producer);
        kept.putIfAbsent("prefixMatchInfoProducerName", at.with(producer));
        translated.add(new PluginEntry(
                new Text("prefix-cache-scorer", at),
                scorer.nameOrType(),
                scorer.parameters().with(kept)));
    }

    /** Moves index parameters from the scorer to a producer of its own. */
    private void addPrefixScorer(PluginEntry scorer) {
        Map<String, YamlNode> kept = parametersOf(scorer);
        YamlNode mode = kept.remove("mode");
        if (mode != null && !"estimate".equals(mode.asText())) {
            findings.error(mode, "expected estimate or cache_tracking, got " + mode.describe());
        }
        Map<String, YamlNode> moved = new LinkedHashMap<>(kept);
        moved.keySet().retainAll(INDEX_PARAMETERS);
        kept.keySet().removeAll(INDEX_PARAMETERS);
        YamlNode at = scorer.parameters();
        OldIndex old = new Binder(findings, "parameter", true).bind(at.with(moved), OldIndex.class);
        if (old != null && !moved.isEmpty()) {
            String names = String.join(", ", moved.keySet());
            String producer = scorer.nameOrType().value() + "-index";
            if (kept.putIfAbsent("prefixMatchInfoProducerName", at.with(producer)) == null) {
                findings.warn(at, names + ": now set on " + PrefixProducer.DEFAULT + "; added one as " + producer);
                translated.add(new PluginEntry(
                        new Text(PrefixProducer.DEFAULT, at), new Text(producer, at), at.with(inTodaysUnits(old, at))));
            } else {
                findings.warn(at, names + ": no effect, because prefixMatchInfoProducerName names the index");
            }
        }
        translated.add(withParameters(scorer, kept));
    }

    /** Limits that counted the old, smaller blocks keep their length in tokens. 0 or less meant the default. */
    private static Map<String, YamlNode> inTodaysUnits(OldIndex old, YamlNode at) {
        Map<String, YamlNode> parameters = new LinkedHashMap<>();
        double oldBlock = old.blockTokens();
        long newBlock = (long) Prompt.BLOCK_TOKENS * Prompt.blocksOf((int) Math.ceil(oldBlock));
        parameters.put("blockSizeTokens", whole(at, newBlock));
        if (old.maxPrefixTokensToMatch() > 0) {
            parameters.put("maxPrefixTokensToMatch", at.field("maxPrefixTokensToMatch"));
        } else if (old.maxPrefixBlocksToMatch() > 0) {
            double tokens = Math.max(MIN_MATCH_LIMIT_TOKENS, old.maxPrefixBlocksToMatch() * oldBlock);
            parameters.put("maxPrefixTokensToMatch", whole(at, (long) tokens));
        }
        if (old.lruCapacityPerServer() > 0) {
            double blocks = Math.ceil(old.lruCapacityPerServer() * oldBlock / (double) newBlock);
            parameters.put("lruCapacityPerServer", whole(at, (long) blocks));
        }
        parameters.put("autoTune", at.field("autoTune"));
        return parameters;
    }

    private static YamlNode whole(YamlNode at, long value) {
        return at.with(Long.toString(Math.min(value, Integer.MAX_VALUE)));
    }

    private static Map<String, YamlNode> parametersOf(PluginEntry entry) {
        return new LinkedHashMap<>(Objects.requireNonNullElse(entry.parameters().asMap(), Map.of()));
    }

    private static PluginEntry withParameters(PluginEntry entry, Map<String, YamlNode> parameters) {
        return new PluginEntry(entry.type(), entry.name(), entry.parameters().with(parameters));
    }
}
