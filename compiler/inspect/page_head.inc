<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<style>
  body { margin: 0; display: flex; height: 100vh; color: #212529; background: white;
         font: 13px/1.6 Helvetica, Arial, sans-serif; }
  nav { flex: 0 0 330px; overflow: auto; padding: 12px; background: #f8f9fa;
        border-right: 1px solid #dee2e6; }
  main { flex: 1; overflow: auto; padding: 12px 20px; }
  a { color: #1864ab; text-decoration: none; }
  a:hover { text-decoration: underline; }
  h1 { margin: 0; font-size: 20px; overflow-wrap: anywhere; }
  h2 { margin: 10px 0 4px; font-size: 13px; }
  nav details > :not(summary), main details details { margin-left: 14px; }
  summary { cursor: pointer; }
  .row { position: relative; padding-right: 76px; white-space: nowrap; overflow: hidden;
         text-overflow: ellipsis; }
  div.row { padding-left: 14px; }
  .row i { color: #6c757d; font-style: normal; }
  .chosen { background: #d0ebff; }
  .time { position: absolute; right: 0; width: 72px; text-align: right;
          background: linear-gradient(to left, #ffc078 var(--share), transparent 0); }
  .columns { display: flex; flex-wrap: wrap; gap: 0 24px; margin-bottom: 16px; }
  .columns > :first-child { max-width: 45%; }
  .columns > :last-child { flex: 1 1 360px; }
  figure { margin: 8px 0; }
  svg { max-width: 100%; height: auto; }
  .call { cursor: pointer; }
  table { width: 100%; border-collapse: collapse; }
  th, td { padding: 2px 10px 2px 0; border-bottom: 1px solid #e9ecef; text-align: left;
           vertical-align: top; }
  .number { white-space: nowrap; }
  pre { overflow: auto; font-size: 12px; line-height: 1.3; }
</style>
<script>
  "use strict";
  const all = (selector) => [...document.querySelectorAll(selector)];

  function reveal(element) {
    const own = element.matches("summary") ? element.parentElement : element;
    for (let outer = own; outer; outer = outer.parentElement) {
      if (outer.matches("details")) outer.open = true;
    }
    element.scrollIntoView({block: "nearest"});
  }

  function choose(module) {
    for (const part of all("[data-for]")) part.hidden = !part.dataset.for.includes(` ${module} `);
    for (const row of all(".row")) row.classList.toggle("chosen", row.id === `row${module}`);
    reveal(document.querySelector(".chosen"));
  }

  function follow() {
    const [, kind, number] = location.hash.match(/^#([mk])(\d+)$/) ?? [];
    if (kind === "m" && document.getElementById(`row${number}`)) choose(number);
    else if (kind !== "k" || !document.querySelector(".chosen")) choose(0);
    const source = kind === "k" && document.getElementById(`k${number}`);
    if (source) reveal(source);
  }

  // A box names its module within the chosen one, or else in full.
  function enter(event) {
    const name = event.target.closest(".call")?.querySelector("text").textContent;
    const named = (wanted) => all(".row").find((row) => row.dataset.name === wanted);
    const outer = document.querySelector(".chosen").dataset.name;
    const row = name && (named(`${outer}.${name}`) ?? named(name));
    if (row) location.hash = row.querySelector("a").hash;
  }

  addEventListener("DOMContentLoaded", follow);
  addEventListener("hashchange", follow);
  addEventListener("click", enter);
</script>
