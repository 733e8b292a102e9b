// Given to Node's --import, it sets the process's date forward by the `ms` in its own URL.
const ms = Number(new URL(import.meta.url).searchParams.get("ms"));
const realNow = Date.now;

Date.now = () => realNow() + ms;
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, given, target) => Reflect.construct(RealDate, given.length > 0 ? given : [Date.now()], target),
});
