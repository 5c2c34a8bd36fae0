// Reduces a part of a JSON Schema to the one type that a field is drawn for.

function typeOf(value) {
  if (value == null) return undefined;
  if (JSON.isRawJSON?.(value)) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

/** With references followed, and a union narrowed to the type of the value at hand. Its `type` may be "decimal". */
export function resolved(schema, whole, value) {
  const { $ref, allOf, anyOf, oneOf, ...rest } = typeof schema === "object" ? schema : {};
  if ($ref) return { ...resolved(whole.$defs?.[$ref.split("/").pop()] ?? {}, whole, value), ...rest };
  if (allOf?.length === 1) return { ...resolved(allOf[0], whole, value), ...rest };
  if (Array.isArray(rest.type)) {
    const { type, ...shared } = rest;
    return narrowed(
      type.map((each) => ({ ...shared, type: each })),
      value,
    );
  }
  if (anyOf ?? oneOf)
    return {
      ...narrowed(
        (anyOf ?? oneOf).map((option) => resolved(option, whole, value)),
        value,
      ),
      ...rest,
    };
  if ("const" in rest) return { ...rest, enum: [rest.const] };
  return rest.type ? rest : { ...rest, type: rest.properties ? "object" : guessed(value) };
}

/** Text of no declared type gets none here, so that its field offers JSON as well. */
const guessed = (value) => (typeof value === "string" ? undefined : typeOf(value));

function narrowed(all, value) {
  const options = all.filter((option) => option.type !== "null");
  const nullable = options.length < all.length;
  const types = options.map((option) => option.type);
  if (options.length === 1) return { ...options[0], nullable };
  if (options.every((option) => option.enum)) return { enum: options.flatMap((option) => option.enum), nullable };
  // This is how pydantic describes a Decimal.
  if (types.join() === "number,string" && typeOf(value) !== "number" && (value == null || /^-?[\d.]+$/.test(value))) {
    return { ...options[0], type: "decimal", nullable };
  }
  return { type: guessed(value), nullable };
}
