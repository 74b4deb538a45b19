package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A value in a custom resource, perhaps absent. The installed CRD may be laxer than the published one, so a wrong type
 * is an {@link IllegalArgumentException} that names the path.
 */
record Field(String path, @Nullable Object value) {
    static Field specOf(GenericKubernetesResource object) {
        return new Field("spec", object.getAdditionalProperties().get("spec"));
    }

    Field get(String key) {
        return new Field(path + "." + key, mapping().get(key));
    }

    List<Field> items() {
        if (value instanceof List<?> list) {
            return IntStream.range(0, list.size())
                    .mapToObj(i -> new Field(path + "[" + i + "]", list.get(i)))
                    .toList();
        }
        return absentOrWrong(List.of(), "a list");
    }

    SortedMap<String, String> textsByKey() {
        SortedMap<String, String> texts = new TreeMap<>();
        mapping()
                .keySet()
                .forEach(key -> texts.put(key.toString(), get(key.toString()).textOr("")));
        return texts;
    }

    String text() {
        String text = textOr("");
        if (text.isEmpty()) {
            throw invalid("set");
        }
        return text;
    }

    String textOr(String fallback) {
        return value instanceof String text ? text : absentOrWrong(fallback, "a string");
    }

    int integerOr(int fallback) {
        return value instanceof Integer number ? number : absentOrWrong(fallback, "a 32-bit integer");
    }

    IllegalArgumentException invalid(String expected) {
        return new IllegalArgumentException(path + " must be " + expected);
    }

    private Map<?, ?> mapping() {
        return value instanceof Map<?, ?> map ? map : absentOrWrong(Map.of(), "a mapping");
    }

    private <T> T absentOrWrong(T fallback, String expected) {
        if (value != null) {
            throw invalid(expected);
        }
        return fallback;
    }
}
