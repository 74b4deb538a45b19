package io.epp.datastore.support;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A value and where it was written. Scalars stay text, so quoting never changes their meaning.
 *
 * @param path such as {@code plugins[2].type}; empty for the document itself
 * @param line from 1; for a map's field, the line of its key
 * @param value a {@code String}, a {@code List} or {@code Map} of nodes, or null
 */
public record YamlNode(String path, int line, @Nullable Object value) {
    public boolean isNull() {
        return value == null;
    }

    public @Nullable String asText() {
        return value instanceof String text ? text : null;
    }

    @SuppressWarnings("unchecked")
    public @Nullable List<YamlNode> asList() {
        return value instanceof List<?> items ? (List<YamlNode>) items : null;
    }

    @SuppressWarnings("unchecked")
    public @Nullable Map<String, YamlNode> asMap() {
        return value instanceof Map<?, ?> fields ? (Map<String, YamlNode>) fields : null;
    }

    /** The field's value; a null node at this node's line if there is none. */
    public YamlNode field(String name) {
        Map<String, YamlNode> fields = asMap();
        YamlNode found = fields == null ? null : fields.get(name);
        return found != null ? found : new YamlNode(join(path, name), line, null);
    }

    /** A node with another value and this node's place in the document. */
    public YamlNode with(@Nullable Object replacement) {
        return new YamlNode(path, line, replacement);
    }

    /** Describes the value for an error message, where it follows the word "got". */
    public String describe() {
        if (value == null) {
            return "nothing";
        }
        return value instanceof String text ? "\"" + text + "\"" : value instanceof List ? "a list" : "a map";
    }

    static String join(String path, String field) {
        return path.isEmpty() ? field : path + "." + field;
    }
}
