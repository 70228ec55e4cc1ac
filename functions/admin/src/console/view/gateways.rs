//! Labels and form fields for payment gateways.

use makegood_money::{Channel, Gateway};
use maud::{Markup, html};

use super::inputs::tick;
use crate::console::Visit;

impl Visit {
    /// Returns the gateway's label. For a payment that the app's server reported, returns `channel`
    /// instead, which is that server's own name for the gateway.
    pub fn gateway(&self, gateway: Gateway, channel: &Option<Channel>) -> String {
        channel.as_ref().map_or(self.name(gateway), Channel::as_str).into()
    }

    /// Renders a checkbox for each gateway. Ticking none means all gateways.
    pub fn gateway_ticks(&self, ticked: Option<&Vec<Gateway>>) -> Markup {
        html! {
            fieldset {
                legend { (self.label("gateways")) (self.t(" (tick none for all)", " (선택하지 않으면 전체)")) }
                div.ticks { @for gateway in Gateway::ALL {
                    (tick("gateways", gateway.as_str(), self.name(*gateway), ticked.is_some_and(|all| all.contains(gateway))))
                } }
            }
        }
    }
}
