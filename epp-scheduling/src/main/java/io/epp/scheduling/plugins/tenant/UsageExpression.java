package io.epp.scheduling.plugins.tenant;

import io.epp.datastore.support.Findings;
import io.epp.scheduling.api.Usage;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.DoubleUnaryOperator;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * The part of CEL that makes sense over a few counts: numbers, the fields of {@code usage}, {@code has}, {@code int}, {@code double},
 * arithmetic, comparisons, logic and {@code ?:}. A truth is 1 or 0, and NaN stands for an error, such as a count that is absent.
 */
final class UsageExpression {
    private static final int MAX_CHARS = 1000;
    private static final Pattern TOKEN =
            Pattern.compile("\\s*+(\\d+(?:\\.\\d+)?|[A-Za-z_][\\w.]*|&&|\\|\\||[<>=!]=|\\S)");

    /** From the loosest binding to the tightest. */
    private static final List<Set<String>> LEVELS = List.of(
            Set.of("||"),
            Set.of("&&"),
            Set.of("<", "<=", ">", ">=", "==", "!="),
            Set.of("+", "-"),
            Set.of("*", "/", "%"));

    private static final Map<String, ToLongFunction<Usage>> FIELDS = Map.of(
            "usage.prompt_tokens", Usage::promptTokens,
            "usage.completion_tokens", Usage::completionTokens,
            "usage.total_tokens", usage -> usage.promptTokens() + usage.completionTokens(),
            "usage.prompt_tokens_details", Usage::cachedTokens,
            "usage.prompt_tokens_details.cached_tokens", Usage::cachedTokens,
            "usage.prompt_token_details", Usage::cachedTokens,
            "usage.prompt_token_details.cached_tokens", Usage::cachedTokens);

    /** @param isWhole whether it is an integer, so that dividing it drops the remainder */
    private record Term(ToDoubleFunction<Usage> value, boolean isWhole) {
        double of(Usage usage) {
            return value.applyAsDouble(usage);
        }
    }

    private final Deque<String> tokens;

    private UsageExpression(String text) {
        tokens = TOKEN.matcher(text.strip())
                .results()
                .map(found -> found.group(1))
                .collect(Collectors.toCollection(ArrayDeque::new));
    }

    /** Throws {@link IllegalArgumentException}, which names what it could not read. */
    static ToDoubleFunction<Usage> parse(String text) {
        if (text.length() > MAX_CHARS) {
            throw new IllegalArgumentException("an expression may have at most " + MAX_CHARS + " characters");
        }
        var parser = new UsageExpression(text);
        Term term = parser.choice();
        parser.expect("");
        return term.value();
    }

    private Term choice() {
        Term condition = binary(0);
        if (!peek().equals("?")) {
            return condition;
        }
        expect("?");
        Term yes = choice();
        expect(":");
        Term no = choice();
        return new Term(
                usage -> Double.isNaN(condition.of(usage))
                        ? Double.NaN
                        : (condition.of(usage) != 0 ? yes : no).of(usage),
                yes.isWhole() && no.isWhole());
    }

    private Term binary(int level) {
        if (level == LEVELS.size()) {
            return unary();
        }
        Term term = binary(level + 1);
        while (LEVELS.get(level).contains(peek())) {
            String operator = tokens.remove();
            Term left = term;
            Term right = binary(level + 1);
            boolean isWhole = left.isWhole() && right.isWhole();
            term = new Term(usage -> apply(operator, left.of(usage), right.of(usage), isWhole), isWhole);
        }
        return term;
    }

    /** As in CEL, a side that decides a logical operator hides an error on the other. */
    private static double apply(String operator, double left, double right, boolean isWhole) {
        if (operator.equals("&&") && (left == 0 || right == 0)) {
            return 0;
        }
        if (operator.equals("||") && (left == 1 || right == 1)) {
            return 1;
        }
        if (Double.isNaN(left + right)) {
            return Double.NaN;
        }
        return switch (operator) {
            case "+" -> left + right;
            case "-" -> left - right;
            case "*" -> left * right;
            case "/" -> right == 0 ? Double.NaN : isWhole ? (double) (long) (left / right) : left / right;
            case "%" -> left % right;
            case "&&" -> 1;
            case "||" -> 0;
            default ->
                operator.equals("!=")
                        ? (left != right ? 1 : 0)
                        : operator.contains(left < right ? "<" : left > right ? ">" : "=") ? 1 : 0;
        };
    }

    private Term unary() {
        String token = Objects.requireNonNullElse(tokens.poll(), "");
        return switch (token) {
            case "(" -> closed(choice());
            case "-" -> mapped(unary(), value -> -value);
            case "!" -> mapped(unary(), value -> 1 - value);
            case "true", "false" -> new Term(usage -> token.equals("true") ? 1 : 0, true);
            case "has" -> mapped(argument(), value -> Double.isNaN(value) ? 0 : 1);
            case "int" ->
                new Term(mapped(argument(), value -> value - value % 1).value(), true);
            case "double" -> new Term(argument().value(), false);
            default ->
                !token.isEmpty() && Character.isDigit(token.charAt(0)) && token.charAt(0) < 128
                        ? number(token)
                        : field(token);
        };
    }

    private Term argument() {
        expect("(");
        return closed(choice());
    }

    private Term closed(Term term) {
        expect(")");
        return term;
    }

    private static Term mapped(Term term, DoubleUnaryOperator change) {
        return new Term(usage -> change.applyAsDouble(term.of(usage)), term.isWhole());
    }

    private static Term number(String text) {
        double value = Double.parseDouble(text);
        return new Term(usage -> value, !text.contains("."));
    }

    private static Term field(String name) {
        ToLongFunction<Usage> count = FIELDS.get(name);
        if (count == null) {
            throw new IllegalArgumentException(
                    name.isEmpty() ? "the expression ends too soon" : Findings.unknown("field", name, FIELDS.keySet()));
        }
        return new Term(usage -> count.applyAsLong(usage) < 0 ? Double.NaN : (double) count.applyAsLong(usage), true);
    }

    private String peek() {
        return Objects.requireNonNullElse(tokens.peek(), "");
    }

    private void expect(String token) {
        if (!peek().equals(token)) {
            throw new IllegalArgumentException("expected " + (token.isEmpty() ? "the end" : token)
                    + " in the expression, got " + (peek().isEmpty() ? "its end" : peek()));
        }
        tokens.poll();
    }
}
