// The command lines that buttons run.

/** Makes any text one word of the shell. @param {string} text */
export function quote(text) {
  return /^[\w.:=,%/@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** A command line in which each interpolated value is one word. @param {TemplateStringsArray} fixed @param {...string} values */
export function sh(fixed, ...values) {
  return String.raw(fixed, ...values.map(quote));
}

/** @param {string} key */
function separatorFor(key) {
  let code = ":".charCodeAt(0);
  while (key.includes(String.fromCharCode(code)) || /[\w\p{C}\s\\]/u.test(String.fromCharCode(code))) code += 1;
  return String.fromCharCode(code);
}

/** @param {string} topic @param {string} key Empty for none. @param {string | null} value Null for a tombstone. */
export function produce(topic, key, value) {
  const marker = key === "NULL" ? "NONE" : "NULL";
  const separator = key && separatorFor(key);
  const properties = [
    ...(key ? ["parse.key=true", `key.separator=${separator}`] : []),
    ...(value === null ? [`null.marker=${marker}`] : []),
  ];
  const record = key + separator + (value ?? marker);
  const flags = properties.map((property) => sh` --reader-property ${property}`).join("");
  return sh`printf '%s\n' ${record} | kafka-console-producer --topic ${topic} --sync` + flags;
}

/** @param {string} topic @param {string} partitions @param {string} replicas @param {string[]} settings */
export function createTopic(topic, partitions, replicas, settings) {
  const flags = settings.map((setting) => sh` --config ${setting}`).join("");
  return sh`kafka-topics --create --topic ${topic} --partitions ${partitions} --replication-factor ${replicas}` + flags;
}

/** @param {string} topic @param {string} name @param {string} value Empty for the default. */
export function changeSetting(topic, name, value) {
  if (!value) return sh`kafka-configs --alter --topic ${topic} --delete-config ${name}`;
  const listed = value.includes(",") && !value.startsWith("[") ? `[${value}]` : value;
  return sh`kafka-configs --alter --topic ${topic} --add-config ${`${name}=${listed}`}`;
}

/** Free play begins with something to look at, and retention keeps it small. */
export const FIRST_LINES = [
  "kafka-topics --create --topic orders --config internal.segment.bytes=1000 --config retention.bytes=3000",
  "load orders --count 12",
  "load orders --rate 2 --background writer",
];
