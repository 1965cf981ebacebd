package tercet.testkit;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Enough JSON for the control API, so that no library's version is forced on a test's class path. */
final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    static Map<String, Object> read(String text) {
        try {
            return object(new Json(text).value());
        } catch (IndexOutOfBoundsException | NumberFormatException | ClassCastException cause) {
            throw new TercetException("failed", "expected a JSON object, but got: " + text, cause);
        }
    }

    @SuppressWarnings("unchecked")
    static Map<String, Object> object(Object value) {
        return (Map<String, Object>) value;
    }

    /** The items of a list that may be absent. */
    static List<?> list(Object value) {
        return value == null ? List.of() : (List<?>) value;
    }

    /** One field of each object in a list, where it is not null. */
    static <T> List<T> column(Object objects, String name, Class<T> type) {
        return list(objects).stream().map(it -> object(it).get(name)).filter(it -> it != null).map(type::cast).toList();
    }

    static String write(Object value) {
        if (value instanceof Map<?, ?> map) {
            var fields = map.entrySet().stream().map(it -> write(it.getKey()) + ":" + write(it.getValue()));
            return fields.collect(joining(",", "{", "}"));
        }
        if (value instanceof Collection<?> items) {
            return items.stream().map(Json::write).collect(joining(",", "[", "]"));
        }
        if (value == null || value instanceof Number || value instanceof Boolean) {
            return String.valueOf(value);
        }
        return value.toString().chars().mapToObj(Json::escape).collect(joining("", "\"", "\""));
    }

    private static String escape(int c) {
        return c < ' ' || c > '~' || c == '"' || c == '\\' ? "\\u%04x".formatted(c) : Character.toString(c);
    }

    private Object value() {
        if (take('{')) {
            var fields = new LinkedHashMap<String, Object>();
            for (; !take('}'); take(',')) {
                var name = (String) value();
                take(':');
                fields.put(name, value());
            }
            return fields;
        }
        if (take('[')) {
            var items = new ArrayList<Object>();
            for (; !take(']'); take(',')) {
                items.add(value());
            }
            return items;
        }
        return take('"') ? string() : literal();
    }

    private boolean take(char wanted) {
        while (Character.isWhitespace(text.charAt(at))) {
            at++;
        }
        boolean found = text.charAt(at) == wanted;
        at += found ? 1 : 0;
        return found;
    }

    private String string() {
        var out = new StringBuilder();
        for (char c = text.charAt(at++); c != '"'; c = text.charAt(at++)) {
            if (c != '\\') {
                out.append(c);
            } else if (text.charAt(at) == 'u') {
                out.append((char) Integer.parseInt(text, at + 1, at + 5, 16));
                at += 5;
            } else {
                out.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++))));
            }
        }
        return out.toString();
    }

    private Object literal() {
        int start = at;
        while (",]}".indexOf(text.charAt(at)) < 0) {
            at++;
        }
        var word = text.substring(start, at).strip();
        return switch (word) {
            case "null" -> null;
            case "true", "false" -> Boolean.valueOf(word);
            default -> word.matches("-?\\d+") ? (Object) Long.valueOf(word) : (Object) Double.valueOf(word);
        };
    }
}
