import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useAction } from "./hooks.ts";

interface Props {
  icon?: LucideIcon;
  /** Names a button that shows only its icon. */
  label?: string;
  kind?: "primary" | "danger" | "quiet";
  class?: string;
  disabled?: boolean;
  busy?: boolean;
  /** Without it, the button submits its form. While a promise from it is pending, the button is busy. */
  onClick?: () => unknown;
  children?: ComponentChildren;
}

export function Button({ icon: Icon, label, kind, disabled, busy, onClick, children, ...rest }: Props) {
  const action = useAction();
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={["button", kind ?? (label && "quiet"), label && "icon-only", rest.class].filter(Boolean).join(" ")}
      aria-label={label}
      title={label}
      aria-busy={busy ?? action.busy}
      disabled={disabled}
      onClick={onClick && (() => action.run(onClick))}
    >
      {Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}
