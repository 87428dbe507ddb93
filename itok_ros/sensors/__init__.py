"""From camera messages, bags and folders to keyframes."""
