package io.epp.datastore.support;

import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.error.Mark;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.error.YAMLException;
import org.yaml.snakeyaml.nodes.MappingNode;
import org.yaml.snakeyaml.nodes.Node;
import org.yaml.snakeyaml.nodes.NodeTuple;
import org.yaml.snakeyaml.nodes.ScalarNode;
import org.yaml.snakeyaml.nodes.SequenceNode;
import org.yaml.snakeyaml.nodes.Tag;
import org.yaml.snakeyaml.reader.ReaderException;

/** Turns one YAML or JSON document into {@link YamlNode}s, with aliases and merge keys expanded. */
public final class YamlReader {
    private static final int MAX_BYTES = 1 << 20;
    private static final int MAX_VALUES = 500_000;
    private static final int MAX_DEPTH = 50;
    private static final Pattern JSON_START = Pattern.compile("\uFEFF?\\s*\\{\\s*\"");
    private static final Pattern JSON_ESCAPE = Pattern.compile("\\\\(.)");

    private final Findings findings;
    private int values;

    private YamlReader(Findings findings) {
        this.findings = findings;
    }

    /** The text of a file of at most 1 MiB, in UTF-8 or, with a byte order mark, UTF-16. */
    public static String textOf(Path file) throws InvalidDocumentException {
        byte[] bytes;
        try (InputStream in = Files.newInputStream(file)) {
            bytes = in.readNBytes(MAX_BYTES + 1);
        } catch (NoSuchFileException e) {
            throw new InvalidDocumentException("cannot read " + file + ": no such file");
        } catch (AccessDeniedException e) {
            throw new InvalidDocumentException("cannot read " + file + ": permission denied");
        } catch (IOException e) {
            throw new InvalidDocumentException("cannot read " + file + ": " + e.getMessage());
        }
        if (bytes.length > MAX_BYTES) {
            throw new InvalidDocumentException("cannot read " + file + ": it is larger than 1 MiB");
        }
        boolean utf16 = bytes.length > 1 && (bytes[0] & 0xFF) + (bytes[1] & 0xFF) == 0xFE + 0xFF;
        return new String(bytes, utf16 ? StandardCharsets.UTF_16 : StandardCharsets.UTF_8);
    }

    /** Reads a file with several documents, such as Kubernetes manifests. */
    public static List<YamlNode> readAll(String text, Findings findings) throws InvalidDocumentException {
        List<YamlNode> documents = new YamlReader(findings).readDocuments(text);
        findings.throwIfErrors();
        return documents;
    }

    /** An empty document gives a null node. */
    public static YamlNode read(String text, Findings findings) throws InvalidDocumentException {
        List<YamlNode> documents = new YamlReader(findings).readDocuments(text);
        documents.stream()
                .skip(1)
                .forEach(next -> findings.error(next, "a second document starts here; only one is allowed"));
        findings.throwIfErrors();
        return documents.isEmpty() ? new YamlNode("", 1, null) : documents.get(0);
    }

    private List<YamlNode> readDocuments(String text) throws InvalidDocumentException {
        LookAlikes.report(text, findings);
        var options = new LoaderOptions();
        options.setMaxAliasesForCollections(MAX_VALUES);
        options.setNestingDepthLimit(MAX_DEPTH);
        List<YamlNode> documents = new ArrayList<>();
        try {
            for (Node root : new Yaml(options).composeAll(new StringReader(withoutEscapedSlashes(text)))) {
                YamlNode next = convert(root, "", lineOf(root), 0);
                if (!next.isNull()) {
                    documents.add(next);
                }
            }
        } catch (MarkedYAMLException e) {
            Mark mark = e.getProblemMark() != null ? e.getProblemMark() : e.getContextMark();
            String context = e.getContext() == null ? "" : " (" + e.getContext() + ")";
            throw fail(mark == null ? 1 : mark.getLine() + 1, "not valid YAML: " + e.getProblem() + context);
        } catch (ReaderException e) {
            int at = Math.max(0, text.indexOf(e.getCodePoint()));
            throw fail(
                    1 + (int) text.chars().limit(at).filter(c -> c == '\n').count(),
                    "not valid YAML: control character U+%04X; is the file saved as UTF-8?"
                            .formatted(e.getCodePoint()));
        } catch (YAMLException | IllegalArgumentException e) {
            throw fail(1, "not valid YAML: " + e.getMessage());
        }
        return documents;
    }

    private YamlNode convert(Node node, String path, int line, int depth) throws InvalidDocumentException {
        if (++values > MAX_VALUES || depth > MAX_DEPTH) {
            throw fail(line, "aliases expand to more than " + MAX_VALUES + " values or " + MAX_DEPTH + " levels");
        }
        if (node instanceof SequenceNode sequence) {
            List<YamlNode> items = new ArrayList<>();
            for (Node item : sequence.getValue()) {
                items.add(convert(item, path + "[" + items.size() + "]", lineOf(item), depth + 1));
            }
            return new YamlNode(path, line, items);
        }
        if (node instanceof MappingNode mapping) {
            return new YamlNode(path, line, fieldsOf(mapping, path, depth));
        }
        return new YamlNode(path, line, node.getTag().equals(Tag.NULL) ? null : ((ScalarNode) node).getValue());
    }

    private Map<String, YamlNode> fieldsOf(MappingNode mapping, String path, int depth)
            throws InvalidDocumentException {
        Map<String, YamlNode> fields = new LinkedHashMap<>();
        List<Node> merged = new ArrayList<>();
        for (NodeTuple tuple : mapping.getValue()) {
            Node value = tuple.getValueNode();
            if (!(tuple.getKeyNode() instanceof ScalarNode key)) {
                throw fail(lineOf(tuple.getKeyNode()), "a key must be plain text; is a {{ template }} left in?");
            }
            if (key.getTag().equals(Tag.MERGE)) {
                merged.addAll(value instanceof SequenceNode several ? several.getValue() : List.of(value));
                continue;
            }
            YamlNode field = convert(value, YamlNode.join(path, key.getValue()), lineOf(key), depth + 1);
            YamlNode earlier = fields.putIfAbsent(key.getValue(), field);
            if (earlier != null) {
                findings.error(field, "duplicate key; it is also on line " + earlier.line());
            }
        }
        for (Node source : merged) {
            YamlNode inherited = convert(source, path, lineOf(mapping), depth + 1);
            if (inherited.asMap() == null) {
                findings.error(inherited, "<< must merge a map, got " + inherited.describe());
            }
            Objects.requireNonNullElse(inherited.asMap(), Map.<String, YamlNode>of())
                    .forEach(fields::putIfAbsent);
        }
        return fields;
    }

    /** The one JSON escape that YAML 1.1 lacks. */
    private static String withoutEscapedSlashes(String text) {
        return JSON_START.matcher(text).lookingAt()
                ? JSON_ESCAPE.matcher(text).replaceAll(escape -> escape.group(1).equals("/") ? "/" : "$0")
                : text;
    }

    private InvalidDocumentException fail(int line, String message) {
        findings.error(new YamlNode("", line, null), message);
        return findings.failure();
    }

    private static int lineOf(Node node) {
        return node.getStartMark().getLine() + 1;
    }
}
