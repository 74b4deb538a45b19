package io.epp.scheduling.config.schema;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.Units;
import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.api.Default;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Fills records from YAML, by the rules in {@link io.epp.scheduling.api.PluginType}, and reports every misfit. */
public final class Binder {
    private static final List<String> TRUE = List.of("true", "yes", "on");
    private static final List<String> FALSE = List.of("false", "no", "off");

    private final Findings findings;
    private final String fieldNoun;
    private final boolean unknownIsError;
    private boolean dropsMisfits;

    public Binder(Findings findings, String fieldNoun, boolean unknownIsError) {
        this.findings = findings;
        this.fieldNoun = fieldNoun;
        this.unknownIsError = unknownIsError;
    }

    /** Leaves out a list's bad items, so that the errors of the others can still be found. */
    public Binder droppingMisfits() {
        dropsMisfits = true;
        return this;
    }

    /** Null if the record could not be made; the reason is then in the findings. */
    public <R> @Nullable R bind(YamlNode node, Class<R> type) {
        if (!node.isNull() && node.asMap() == null) {
            misfit(node, "a map");
            return null;
        }
        RecordComponent[] components = type.getRecordComponents();
        reportUnknownFields(node, components);
        @Nullable Object[] arguments = new Object[components.length];
        boolean complete = true;
        for (int i = 0; i < components.length; i++) {
            RecordComponent component = components[i];
            YamlNode field = node.field(nameOf(component));
            Default fallback = component.getAnnotation(Default.class);
            if (field.isNull() && fallback != null) {
                field = field.with(fallback.value());
            }
            if (!field.isNull() || !component.getAnnotatedType().isAnnotationPresent(Nullable.class)) {
                arguments[i] = value(field, component.getGenericType());
                complete &= arguments[i] != null;
            }
        }
        return complete ? construct(node, type, arguments) : null;
    }

    /** Reports a constructor's or factory's refusal at the field that its message starts with, if any. */
    public void reportRefusal(YamlNode node, IllegalArgumentException refusal) {
        String message = Objects.requireNonNullElse(refusal.getMessage(), "invalid value");
        YamlNode field = node.field(message.split(" ", 2)[0]);
        findings.error(field.isNull() ? node : field, message);
    }

    /** The inverse of binding: a record as maps, lists and scalars. */
    public static Object unbind(Object value) {
        if (value instanceof List<?> items) {
            return items.stream().map(Binder::unbind).toList();
        }
        if (value instanceof Map<?, ?> entries) {
            Map<Object, Object> plain = new LinkedHashMap<>();
            entries.forEach((key, entry) -> plain.put(key, unbind(entry)));
            return plain;
        }
        if (value instanceof Duration duration) {
            return BigDecimal.valueOf(duration.toNanos(), 9)
                            .stripTrailingZeros()
                            .toPlainString() + "s";
        }
        if (!(value instanceof Record)) {
            return value instanceof Enum<?> constant ? spelling(constant) : value;
        }
        Map<String, Object> fields = new LinkedHashMap<>();
        for (RecordComponent component : value.getClass().getRecordComponents()) {
            try {
                var accessor = component.getAccessor();
                accessor.setAccessible(true);
                Object field = accessor.invoke(value);
                if (field != null) {
                    fields.put(nameOf(component), unbind(field));
                }
            } catch (ReflectiveOperationException e) {
                throw new LinkageError("cannot read " + component, e);
            }
        }
        return fields;
    }

    private void reportUnknownFields(YamlNode node, RecordComponent[] components) {
        List<String> known = Arrays.stream(components).map(Binder::nameOf).toList();
        Objects.requireNonNullElse(node.asMap(), Map.<String, YamlNode>of()).forEach((name, field) -> {
            if (known.contains(name)) {
                return;
            }
            // The Go pickers never look at the parameters of a plugin that takes none.
            if (unknownIsError && !known.isEmpty()) {
                findings.error(field, Findings.unknown(fieldNoun, name, known));
            } else {
                findings.warn(field, "ignoring " + Findings.unknown(fieldNoun, name, known));
            }
        });
    }

    private @Nullable Object value(YamlNode node, Type type) {
        if (type instanceof ParameterizedType generic && generic.getRawType().equals(List.class)) {
            return list(node, generic.getActualTypeArguments()[0]);
        }
        if (type instanceof ParameterizedType generic && generic.getRawType().equals(Map.class)) {
            return map(node, generic.getActualTypeArguments()[1]);
        }
        Class<?> kind = (Class<?>) type;
        if (kind == Object.class) {
            return node.asMap() != null
                    ? map(node, kind)
                    : node.asList() != null ? list(node, kind) : Objects.requireNonNullElse(node.asText(), "");
        }
        if (kind == YamlNode.class) {
            return node;
        }
        if (kind.isRecord() && kind != Schema.Text.class) {
            return bind(node, kind);
        }
        if (node.isNull()) {
            findings.error(node, "is required");
            return null;
        }
        return scalar(node, kind);
    }

    private @Nullable Object list(YamlNode node, Type itemType) {
        List<YamlNode> items = node.isNull() ? List.of() : node.asList();
        if (items == null) {
            return misfit(node, "a list");
        }
        List<Object> values = new ArrayList<>();
        for (YamlNode item : items) {
            Object value = value(item, itemType);
            if (value != null) {
                values.add(value);
            }
        }
        return dropsMisfits || values.size() == items.size() ? List.copyOf(values) : null;
    }

    private @Nullable Object map(YamlNode node, Type valueType) {
        Map<String, YamlNode> fields = node.isNull() ? Map.of() : node.asMap();
        if (fields == null) {
            return misfit(node, "a map");
        }
        Map<String, Object> values = new LinkedHashMap<>();
        fields.forEach((name, field) -> {
            Object value = value(field, valueType);
            if (value != null) {
                values.put(name, value);
            }
        });
        return values.size() == fields.size() ? Collections.unmodifiableMap(values) : null;
    }

    private @Nullable Object scalar(YamlNode node, Class<?> kind) {
        String text = node.asText();
        if (kind == String.class || kind == Schema.Text.class) {
            return text == null ? misfit(node, "text") : kind == String.class ? text : new Schema.Text(text, node);
        }
        String word = Objects.requireNonNullElse(text, "").strip();
        if (kind == boolean.class || kind == Boolean.class) {
            String lower = word.toLowerCase(Locale.ROOT);
            return TRUE.contains(lower) || FALSE.contains(lower)
                    ? Boolean.valueOf(TRUE.contains(lower))
                    : misfit(node, "true or false");
        }
        if (kind == Duration.class) {
            try {
                return Units.duration(word);
            } catch (IllegalArgumentException e) {
                return misfit(node, "a duration such as 50ms, 2s or 1m30s");
            }
        }
        return kind.isEnum() ? constant(node, word, kind) : number(node, word, kind);
    }

    private @Nullable Object constant(YamlNode node, String word, Class<?> kind) {
        List<String> spellings = new ArrayList<>();
        for (Object constant : kind.getEnumConstants()) {
            String spelling = spelling((Enum<?>) constant);
            // The Go pickers spell their constants in four different ways.
            if (spelling.replace("-", "").equalsIgnoreCase(word.replaceAll("[-_]", ""))) {
                return constant;
            }
            spellings.add(spelling);
        }
        findings.error(node, Findings.unknown("value", word, spellings));
        return null;
    }

    private @Nullable Object number(YamlNode node, String word, Class<?> kind) {
        boolean fractional = kind == double.class || kind == Double.class;
        try {
            var number = new BigDecimal(word.replace("_", ""));
            if (kind == int.class || kind == Integer.class) {
                return number.intValueExact();
            }
            if (kind == long.class || kind == Long.class) {
                return number.longValueExact();
            }
            if (!fractional) {
                throw new IllegalStateException("a parameter cannot be of " + kind);
            }
            return Double.isFinite(number.doubleValue())
                    ? Double.valueOf(number.doubleValue())
                    : misfit(node, "a smaller number");
        } catch (NumberFormatException | ArithmeticException e) {
            return misfit(node, fractional ? "a number" : "a whole number in range");
        }
    }

    private <R> @Nullable R construct(YamlNode node, Class<R> type, @Nullable Object[] arguments) {
        try {
            Constructor<R> constructor = type.getDeclaredConstructor(Arrays.stream(type.getRecordComponents())
                    .map(RecordComponent::getType)
                    .toArray(Class<?>[]::new));
            constructor.setAccessible(true);
            return constructor.newInstance(arguments);
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof IllegalArgumentException refusal) {
                reportRefusal(node, refusal);
                return null;
            }
            throw new IllegalStateException("the constructor of " + type + " failed", e);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("cannot construct " + type, e);
        }
    }

    private @Nullable Object misfit(YamlNode node, String expected) {
        findings.error(node, "expected " + expected + ", got " + node.describe());
        return null;
    }

    private static String spelling(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** Java reserves the word {@code static}, so a field of that name is declared as {@code staticField}. */
    private static String nameOf(RecordComponent component) {
        return component.getName().equals("staticField") ? "static" : component.getName();
    }
}
