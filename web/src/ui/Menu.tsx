import { Check, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { report } from "../state/toasts.ts";

export interface MenuItem {
  label: string;
  icon?: LucideIcon;
  /** Set on each of a group of choices. */
  checked?: boolean;
  danger?: boolean;
  run: () => unknown;
}

interface Props {
  label: string;
  class?: string;
  items: MenuItem[];
  children: ComponentChildren;
}

const margin = 8;

export function Menu({ label, items, children, class: kind = "icon-only" }: Props) {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);
  useLayoutEffect(() => {
    if (!open || !menu.current || !button.current) return;
    place(menu.current, button.current.getBoundingClientRect());
    menu.current.querySelector("button")?.focus();
  }, [open]);

  function choose(item: MenuItem) {
    menu.current?.hidePopover();
    Promise.try(item.run).catch(report);
  }
  return (
    <>
      <button
        ref={button}
        type="button"
        class={`button quiet ${kind}`}
        popovertarget={id}
        aria-haspopup="menu"
        aria-label={label}
        title={label}
      >
        {children}
      </button>
      <div
        ref={menu}
        id={id}
        popover="auto"
        role="menu"
        aria-label={label}
        class="menu"
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={(event) => moveFocus(event, "button")}
      >
        {open && items.map((item) => <Item key={item.label} item={item} onClick={() => choose(item)} />)}
      </div>
    </>
  );
}

function Item({ item, onClick }: { item: MenuItem; onClick: () => void }) {
  const Icon = item.checked ? Check : item.icon;
  return (
    <button
      type="button"
      role={item.checked === undefined ? "menuitem" : "menuitemradio"}
      aria-checked={item.checked}
      class={item.danger ? "danger" : undefined}
      onClick={onClick}
    >
      {Icon ? <Icon aria-hidden /> : <span class="lucide" />}
      {item.label}
    </button>
  );
}

/** Puts a menu under its button, or over it if there is no room. */
function place(menu: HTMLElement, anchor: DOMRect) {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const fits = anchor.bottom + height + margin < innerHeight;
  menu.style.top = `${Math.max(margin, fits ? anchor.bottom + 4 : anchor.top - height - 4)}px`;
  menu.style.left = `${Math.min(anchor.left, innerWidth - width - margin)}px`;
}

/** Lets the arrow keys walk through the elements inside the one that handles the event. */
export function moveFocus(event: KeyboardEvent & { currentTarget: HTMLElement }, selector: string) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const all = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
  all.at((all.findIndex((element) => element === document.activeElement) + step) % all.length)?.focus();
}
